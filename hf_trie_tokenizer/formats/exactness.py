"""The configurations that no stock tokenizer.json reproduces, each with its reason."""

from collections.abc import Iterable

from ..core import plan
from ..core.config import Config, SentencePieceNormalization, WordRule, word_rule
from ..core.definition import Definition
from ..core.unicode import uses_database, word_pattern
from ..core.vocabulary import AddedToken, as_text, brief
from .byte_level import from_byte_level, to_byte_level
from .schema import SUBCLASS
from .stock_normalizer import collapses_spaces, marks_stretches, rewriting_steps


class NotExportableError(ValueError):
    """The message completes "because ..."."""


def check_exportable(definition: Definition, names: dict[int, str], *, inexact: bool) -> None:
    config, added = definition.config, definition.vocabulary.added
    if subclass := definition.settings.get(SUBCLASS):
        raise NotExportableError(f"the code of the subclass {subclass!r:.60} can change ids")
    pieces = dict(enumerate(plan.matchable_pieces(definition.vocabulary, config)))
    if not inexact and (reason := why_normalizer_differs(config)):
        raise NotExportableError(f"{reason}. `hf-trie export --inexact` writes one all the same")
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
    must_be_exact = not why_normalizer_differs(config)
    if must_be_exact and config.add_prefix_space and (reason := why_two_passes(definition)):
        raise NotExportableError(f"with a prefix space, {reason}")
    spaced = [token.text for token in added.values() if token.text.startswith(" ")]
    if config.add_prefix_space and spaced:
        raise NotExportableError(
            f"the stock decoder would take the start of {brief(spaced[0])} for the prefix space"
        )
    # Such a piece would need a second name, so it must be one that text never reaches.
    rewrites = bool(rewriting_steps(config))
    passed_over = [token.text for token in added.values() if token.special or token.single_word]
    for id_, token in added.items():
        has_two_names = (piece := pieces.get(id_)) and to_byte_level(piece) != token.text
        if has_two_names and (rewrites or _overlap(passed_over, [token.text])):
            raise NotExportableError(f"{brief(token.text)} is both a piece and an added token")


def why_normalizer_differs(config: Config) -> str | None:
    kind = config.normalization
    if isinstance(kind, SentencePieceNormalization) and kind.character_map:
        return "the stock normalizer only approximates SentencePiece's"
    if uses_database(config):
        return "the stock normalizers use other Unicode versions"
    if collapses_spaces(config):
        return "the stock class cannot tell the end of a text from the place before an added token"
    return None


def is_spelled_by_normalizer(definition: Definition) -> bool:
    """Whether a normalizer turns the text into bytes, which is the only way in `tokenizers` 1.x.

    Added tokens must then all be found before it.
    """
    config = definition.config
    return not config.wordpiece and (marks_stretches(config) or not why_two_passes(definition))


def why_not_in_version_1(definition: Definition) -> str | None:
    if definition.config.wordpiece or is_spelled_by_normalizer(definition):
        return None
    return f"it will not load in tokenizers 1.x, where {why_two_passes(definition)}"


def why_two_passes(definition: Definition) -> str | None:
    """Why normalized added tokens cannot be found together with the raw ones, if they cannot."""
    tokens = definition.vocabulary.added.values()
    raw, normalized = (
        [token.text for token in tokens if token.normalized == kind] for kind in (False, True)
    )
    config = definition.config
    if normalized and (rewriting_steps(config) or collapses_spaces(config)):
        return f"the added token {brief(normalized[0])} would be found before normalizing"
    strips = any(token.lstrip or token.rstrip for token in tokens)
    needs_context = any(t.single_word or (strips and t.text != t.text.strip()) for t in tokens)
    if not (raw and normalized):
        return None
    if needs_context or _overlap(raw, normalized) or _overlap(normalized, raw):
        return "overlapping added tokens would be found in another order"
    return None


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


def _check_words(unmatched: list[AddedToken], rule: WordRule, config: Config) -> None:
    """These must be in the stock model's vocabulary, where a word could match them."""
    rewrites = bool(rewriting_steps(config))
    for token in unmatched:
        if not (token.special or token.single_word or (rewrites and not token.normalized)):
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
