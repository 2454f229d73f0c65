"""The configurations that no stock tokenizer.json reproduces, each with its reason."""

from collections.abc import Iterable

from ..core import plan
from ..core.config import Config, SentencePieceNormalization, WordRule, word_rule
from ..core.definition import Definition
from ..core.unicode import is_bert, uses_database, word_pattern
from ..core.vocabulary import AddedToken, as_text, brief
from .byte_level import from_byte_level, to_byte_level


class NotExportableError(ValueError):
    """The message completes "because ..."."""


def check_exportable(definition: Definition, names: dict[int, str]) -> None:
    config, added = definition.config, definition.vocabulary.added
    pieces = dict(enumerate(plan.matchable_pieces(definition.vocabulary, config)))
    _check_normalizer(config)
    _check_stripping(list(added.values()))
    owners = {name: id_ for id_, name in names.items() if id_ not in added}
    for token in added.values():
        if token.text in owners:
            raise NotExportableError(
                f"the added token {brief(token.text)} is the stock name of another id"
            )
    if rule := word_rule(config):
        _check_words(
            [token for id_, token in added.items() if id_ in names and not pieces.get(id_)],
            rule,
            config,
        )
        return
    if config.fallback == "unk":
        _check_unknowns(pieces.values(), added.values())
    if config.add_prefix_space:
        _check_one_pass(list(added.values()))
        if spaced := [token.text for token in added.values() if token.text.startswith(" ")]:
            raise NotExportableError(
                f"the stock decoder would take the start of {brief(spaced[0])} for the prefix space"
            )
    # Such a piece would need a second name, so it must be one that text never reaches.
    passed_over = [token.text for token in added.values() if token.special or token.single_word]
    for id_, token in added.items():
        has_two_names = (piece := pieces.get(id_)) and to_byte_level(piece) != token.text
        if has_two_names and (is_bert(config) or _overlap(passed_over, [token.text])):
            raise NotExportableError(f"{brief(token.text)} is both a piece and an added token")


def _check_normalizer(config: Config) -> None:
    if uses_database(config):
        raise NotExportableError("the stock normalizers use other Unicode versions")
    if isinstance(config.normalization, SentencePieceNormalization):
        raise NotExportableError("the stock normalizer only approximates SentencePiece's")
    if is_bert(config) and config.add_prefix_space:
        raise NotExportableError("a stock prefix space is not exact after a normalizer")


def _check_stripping(tokens: list[AddedToken]) -> None:
    """The stock class panics where such a token lies inside the spaces that another has taken."""
    blank = [
        token for token in tokens if token.text.isspace() and token.lstrip and not token.rstrip
    ]
    if blank and any(token.rstrip for token in tokens):
        raise NotExportableError(
            f"the stock class fails on {brief(blank[0].text)} after a token that has rstrip"
        )


def _check_unknowns(pieces: Iterable[bytes | None], tokens: Iterable[AddedToken]) -> None:
    if any(piece and as_text(piece) is None for piece in pieces):
        raise NotExportableError("pieces that are not UTF-8 leave unknown parts of characters")
    for token in tokens:
        if len(as_text(from_byte_level(token.text) or b"") or "") == 1:
            raise NotExportableError(
                f"the added token {brief(token.text)} could replace an unknown character"
            )


def _check_one_pass(tokens: list[AddedToken]) -> None:
    """With a prefix space, the export finds all added tokens at once, not the raw ones first."""
    raw, normalized = (
        [token.text for token in tokens if token.normalized == kind] for kind in (False, True)
    )
    strips = any(token.lstrip or token.rstrip for token in tokens)
    needs_context = any(t.single_word or (strips and t.text != t.text.strip()) for t in tokens)
    if (
        raw
        and normalized
        and (needs_context or _overlap(raw, normalized) or _overlap(normalized, raw))
    ):
        raise NotExportableError(
            "with a prefix space, overlapping added tokens would be found in another order"
        )


def _check_words(unmatched: list[AddedToken], rule: WordRule, config: Config) -> None:
    """These must be in the stock model's vocabulary, where a word could match them."""
    for token in unmatched:
        if not (token.special or token.single_word or (is_bert(config) and not token.normalized)):
            continue
        if word_pattern(rule.split).fullmatch(token.text.removeprefix(rule.prefix) or token.text):
            raise NotExportableError(
                f"a stock model would take {brief(token.text)} from ordinary words"
            )


def _overlap(firsts: list[str], seconds: list[str]) -> bool:
    """Whether one of `seconds` can start inside one of `firsts`, or with it."""
    whole = set(seconds)
    starts = {text[:end] for text in seconds for end in range(1, len(text) + 1)}
    for text in firsts:
        for begin in range(len(text)):
            end = begin + 1
            while text[begin:end] in starts:
                if end == len(text) or text[begin:end] in whole:
                    return True
                end += 1
    return False
