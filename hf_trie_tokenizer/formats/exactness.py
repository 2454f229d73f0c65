"""Decides whether a stock tokenizer.json can reproduce a tokenizer, and says why if it cannot.

Each `why_` function returns its reason as a clause for a message, or None if there is no reason.
"""

from collections.abc import Iterable

from ..core import plan
from ..core.config import Config, SentencePieceNormalization, WordRule, word_rule
from ..core.definition import Definition
from ..core.unicode import uses_database, word_pattern
from ..core.vocabulary import AddedToken, as_text, quote
from .byte_level import from_byte_level, to_byte_level
from .schema import SUBCLASS
from .stock_normalizer import collapses_spaces, marks_stretches, rewriting_steps


class NotExportableError(ValueError):
    """No stock tokenizer.json gives the same ids. The message is a clause to follow "because"."""


def check_exportable(definition: Definition, names: dict[int, str], *, inexact: bool) -> None:
    """Raises `NotExportableError` unless a stock tokenizer.json can give the same ids.

    Args:
        definition: The tokenizer.
        names: The stock name that the file would have for each id.
        inexact: Whether the stock normalizers may stand in for ours although they differ.
    """
    config, added = definition.config, definition.vocabulary.added
    if subclass := definition.settings.get(SUBCLASS):
        raise NotExportableError(f"the code of the subclass {subclass!r:.60} can change ids")
    pieces = dict(enumerate(plan.matchable_pieces(definition.vocabulary, config)))
    if not inexact and (reason := why_normalizer_differs(config)):
        raise NotExportableError(f"{reason}. `hf-trie export --inexact` writes one all the same")
    _check_stripping(list(added.values()))
    id_by_name = {name: id_ for id_, name in names.items() if id_ not in added}
    for token in added.values():
        if token.text in id_by_name:
            raise NotExportableError(
                f"the added token {quote(token.text)} is the stock name of another id"
            )
    if rule := word_rule(config):
        _check_wordpiece_tokens(
            [token for id_, token in added.items() if id_ in names and not pieces.get(id_)],
            rule,
            config,
        )
        return
    if config.fallback == "unk":
        _check_unk_fallback(pieces.values(), added.values())
    must_be_exact = not why_normalizer_differs(config)
    if must_be_exact and config.add_prefix_space and (reason := why_two_passes(definition)):
        raise NotExportableError(f"with a prefix space, {reason}")
    spaced = [token.text for token in added.values() if token.text.startswith(" ")]
    if config.add_prefix_space and spaced:
        raise NotExportableError(
            f"the stock decoder would take the start of {quote(spaced[0])} for the prefix space"
        )
    # An id that is both a piece and an added token can have only one stock name, which is the text
    # of the token. If the piece is spelled differently, the stock model cannot look it up. That is
    # harmless only if the added token is always matched first, which a normalizer can prevent, and
    # so can an overlapping token that is matched and then skipped.
    rewrites = bool(rewriting_steps(config))
    skippable = [token.text for token in added.values() if token.special or token.single_word]
    for id_, token in added.items():
        has_two_names = (piece := pieces.get(id_)) and to_byte_level(piece) != token.text
        if has_two_names and (rewrites or _can_overlap(skippable, [token.text])):
            raise NotExportableError(f"{quote(token.text)} is both a piece and an added token")


def why_normalizer_differs(config: Config) -> str | None:
    """Returns the reason why the stock normalizers cannot match the config's exactly, or None."""
    kind = config.normalization
    if isinstance(kind, SentencePieceNormalization) and kind.character_map:
        return "the stock normalizer only approximates SentencePiece's"
    if uses_database(config):
        return "the stock normalizers use other Unicode versions"
    if collapses_spaces(config):
        return "the stock class cannot tell the end of a text from the place before an added token"
    return None


def is_spelled_by_normalizer(definition: Definition) -> bool:
    """Tells whether the file converts text to the byte-level alphabet in its normalizer.

    The alternative is to convert it in the pre-tokenizer, where `tokenizers` 1.x cannot load that
    step before the trie's pattern. With the step in the normalizer, every added token has to be
    matched before normalization.
    """
    config = definition.config
    return not config.wordpiece and (marks_stretches(config) or not why_two_passes(definition))


def why_not_in_version_1(definition: Definition) -> str | None:
    """Returns the reason why `tokenizers` 1.x cannot load the WordLevel file, or None."""
    if definition.config.wordpiece or is_spelled_by_normalizer(definition):
        return None
    return f"it will not load in tokenizers 1.x, where {why_two_passes(definition)}"


def why_two_passes(definition: Definition) -> str | None:
    """Returns the reason why the added tokens cannot all be matched in one pass, or None.

    Tokens with `normalized=False` are matched in the raw text, and the others in a second pass,
    after normalization. One pass over the raw text gives the same ids if the text is not rewritten
    and the two groups cannot affect each other.
    """
    tokens = definition.vocabulary.added.values()
    raw = [token.text for token in tokens if not token.normalized]
    normalized = [token.text for token in tokens if token.normalized]
    config = definition.config
    if normalized and (rewriting_steps(config) or collapses_spaces(config)):
        return f"the added token {quote(normalized[0])} would be found before normalizing"
    strips = any(token.lstrip or token.rstrip for token in tokens)
    needs_context = any(t.single_word or (strips and t.text != t.text.strip()) for t in tokens)
    if not (raw and normalized):
        return None
    if needs_context or _can_overlap(raw, normalized) or _can_overlap(normalized, raw):
        return "overlapping added tokens would be found in another order"
    return None


def _check_stripping(tokens: list[AddedToken]) -> None:
    """Refuses a token of whitespace that has `lstrip` alone, if another token has `rstrip`.

    The stock class panics when the first lies within whitespace that the second has stripped.
    """
    blank = [
        token for token in tokens if token.text.isspace() and token.lstrip and not token.rstrip
    ]
    if blank and any(token.rstrip for token in tokens):
        raise NotExportableError(
            f"the stock class fails on {quote(blank[0].text)} after a token that has rstrip"
        )


def _check_unk_fallback(pieces: Iterable[bytes | None], tokens: Iterable[AddedToken]) -> None:
    """Refuses what keeps the stock model from emitting one unknown token for each character."""
    if any(piece and as_text(piece) is None for piece in pieces):
        raise NotExportableError("pieces that are not UTF-8 leave unknown parts of characters")
    for token in tokens:
        if len(as_text(from_byte_level(token.text) or b"") or "") == 1:
            raise NotExportableError(
                f"the added token {quote(token.text)} could replace an unknown character"
            )


def _check_wordpiece_tokens(unmatched: list[AddedToken], rule: WordRule, config: Config) -> None:
    """Refuses an added token that a stock WordPiece model would match in ordinary words.

    The `unmatched` tokens are those that our matcher never emits as pieces, but that the stock
    model's vocabulary has to list.
    """
    rewrites = bool(rewriting_steps(config))
    for token in unmatched:
        if not (token.special or token.single_word or (rewrites and not token.normalized)):
            continue
        if word_pattern(rule.split).fullmatch(token.text.removeprefix(rule.prefix) or token.text):
            raise NotExportableError(
                f"a stock model would take {quote(token.text)} from ordinary words"
            )


def _can_overlap(firsts: list[str], seconds: list[str]) -> bool:
    """Tells whether a text of `seconds` can start at some character of a text of `firsts`."""
    whole = set(seconds)
    prefixes = {text[:end] for text in seconds for end in range(1, len(text) + 1)}
    for text in firsts:
        for begin in range(len(text)):
            end = begin + 1
            while text[begin:end] in prefixes:
                if end == len(text) or text[begin:end] in whole:
                    return True
                end += 1
    return False
