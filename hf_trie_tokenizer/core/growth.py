"""Adds pieces to a vocabulary, and tells how the ids of one tokenizer relate to another's."""

import warnings
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, replace

from ..support.errors import refuse_dataframe
from . import plan
from .config import word_rule
from .definition import Definition
from .engine import Engine
from .plan import matched_ids
from .unicode import word_pattern
from .vocabulary import BYTES, Piece, Vocabulary, as_text, piece_bytes, quote


def extended(engine: Engine, pieces: Iterable[Piece]) -> Definition:
    """Returns the next version, with the new pieces after the highest id.

    A piece that the vocabulary has already is skipped with a warning. A piece that no text could
    produce is a `ValueError`.
    """
    definition, names = engine.definition, engine.names
    refuse_dataframe(pieces, "the pieces")
    if isinstance(pieces, Mapping | Set | str | bytes) or not isinstance(pieces, Iterable):
        raise TypeError("extend takes a list of pieces: their ids follow the highest one, in order")
    given = list(dict.fromkeys(map(piece_bytes, pieces)))
    if b"" in given:
        raise ValueError("one of the new pieces is empty")
    # A known piece is skipped, because the encoder would emit its second id in place of its first.
    if known := [piece for piece in given if piece in names.by_bytes]:
        warnings.warn(
            f"{len(known)} of the pieces are in the vocabulary already and keep their ids, "
            f"such as {quote(known[0])}",
            stacklevel=3,
        )
    new = [piece for piece in given if piece not in names.by_bytes]
    reach = Matchability(engine, plan.Recognize.ORDINARY)
    for piece in new:
        if reason := reach.why_never_matched(piece):
            raise ValueError(f"{quote(piece)} would never be matched: {reason}")
    return definition.changed(definition.vocabulary.with_pieces(new))


class Matchability:
    """Tells whether any text can produce a piece, given the policies and the added tokens.

    `recognize` says which of the added tokens are cut out of a text before pieces are matched.
    """

    def __init__(self, engine: Engine, recognize: plan.Recognize) -> None:
        self._engine, self._recognize = engine, recognize
        self._tokens = list(engine.definition.vocabulary.added.values())
        # The finder is an engine whose only pieces are the bytes, so an id from 256 on is always an
        # added token. Its tokens strip nothing, so that the bytes beside a token show whether that
        # token is at an end of the piece.
        bare = (replace(token, lstrip=False, rstrip=False) for token in self._tokens)
        vocabulary = Vocabulary((*BYTES, *[None] * len(self._tokens)), dict(enumerate(bare, 256)))
        config = engine.definition.config.replace(
            fallback="bytes", wordpiece=False, add_prefix_space=False
        )
        self._finder = Engine(Definition(vocabulary, config))

    def why_never_matched(self, piece: bytes) -> str | None:
        """Returns the reason why no text produces this piece, or None if some text may."""
        if reason := why_policies_exclude(self._engine, piece):
            return reason
        rule = word_rule(self._engine.definition.config)
        key = plan.wordpiece_keys((piece,), rule)[0][0] if rule else piece
        ids = self._finder.encode_arrays(
            (key or b"",), self._recognize, starts_text=False, ends_text=False
        ).ids.tolist()
        for place, id_ in enumerate(ids):
            if id_ < 256:
                continue
            token = self._tokens[id_ - 256]
            # A letter just outside the piece would keep a `single_word` token from being cut out.
            if not (token.single_word and place in (0, len(ids) - 1)):
                return f"it holds the added token {quote(token.text)}, which is cut out first"
        return None


def why_policies_exclude(engine: Engine, piece: bytes) -> str | None:
    """Returns the reason why the policies keep a piece from matching, or None if they do not.

    It considers `match`, the normalizer and the word rule, and disregards added tokens.
    """
    config, text = engine.definition.config, as_text(piece)
    rule = word_rule(config)
    if text is None:
        if config.match == "codepoint" and len(piece) > 1:
            return 'it is not UTF-8, and match is "codepoint"'
        return None
    if rule:
        text = text.removeprefix(rule.prefix) or text
    normalized = engine.normalize(text.encode()).decode()
    if (normalized.strip(" ") if rule else normalized) != text:
        return f"the normalizer turns such text into {quote(normalized)}. Add that instead"
    if rule and not word_pattern(rule.split).fullmatch(text):
        return "WordPiece splits such text into words. Add it with TrieTokenizer.add_tokens"
    return None


def spellings(old: Engine, new: Engine) -> dict[int, list[int]]:
    """Maps each id that `new` has beyond `old` to the ids with which `old` encodes its text."""
    rule = word_rule(old.definition.config)
    prefix = rule.prefix.encode() if rule else b""
    old_ids = matched_ids(old.matchable)

    def spell_continuation(rest: bytes) -> list[int]:
        """Matches the inside of a WordPiece word, which the encoder would take for its start."""
        ids = []
        while rest:
            size = next((n for n in range(len(rest), 0, -1) if prefix + rest[:n] in old_ids), 0)
            if not size:
                return [old.added_ids[old.definition.config.unk or ""]]
            ids.append(old_ids[prefix + rest[:size]])
            rest = rest[size:]
        return ids

    def spell(piece: bytes) -> list[int]:
        if prefix and piece.startswith(prefix) and piece != prefix:
            return spell_continuation(piece[len(prefix) :])
        ids, _, _ = old.encode_arrays(
            (piece,), plan.Recognize.NONE, starts_text=False, ends_text=False
        )
        return [int(id_) for id_ in ids]

    first = len(old.definition.vocabulary)
    return {
        id_: spell(piece)
        for id_, piece in enumerate(new.definition.vocabulary.contents()[first:], first)
        if piece
    }


@dataclass(frozen=True)
class Compatibility:
    """Says whether the ids that one tokenizer made mean the same under another, and why."""

    is_valid: bool
    reason: str


def compatibility(maker: Definition, reader: Definition) -> Compatibility:
    """Judges whether data that `maker` tokenized is valid under `reader`.

    It is valid if every id of `maker` decodes to the same bytes and is special in both or in
    neither. An id that `reader` has renamed since counts as the same.
    """
    if maker.fingerprint == reader.fingerprint:
        return Compatibility(True, "both give the same ids for all text")
    made, read = (plan.decoded_bytes(each.vocabulary, each.config) for each in (maker, reader))
    former = reader.former_names()
    renamed = {id_ for id_, token in maker.vocabulary.added.items() if (id_, token.text) in former}
    for id_, surface in enumerate(made):
        if surface is None or id_ in renamed:
            continue
        other = read[id_] if id_ < len(read) else None
        if other != surface:
            meaning = "does not exist" if other is None else f"is {quote(other)}"
            return Compatibility(False, f"the id {id_} is {quote(surface)}, but there it {meaning}")
        if _is_special(maker, id_) != _is_special(reader, id_):
            return Compatibility(
                False, f"the id {id_}, {quote(surface)}, is special in only one of them"
            )
        is_added = [id_ in each.vocabulary.added for each in (maker, reader)]
        if maker.config.add_prefix_space and surface[:1] == b" " and len(set(is_added)) > 1:
            return Compatibility(
                False, f"only one of them drops the space of the id {id_} at the start"
            )
    if maker.config.add_prefix_space != reader.config.add_prefix_space:
        return Compatibility(False, "only one of them adds a prefix space")
    if any(made[id_] != read[id_] for id_ in renamed):
        return Compatibility(True, "every id keeps its place, and some tokens were renamed since")
    return Compatibility(True, "every id keeps its meaning, though the same text may get other ids")


def _is_special(definition: Definition, id_: int) -> bool:
    token = definition.vocabulary.added.get(id_)
    return token is not None and token.special
