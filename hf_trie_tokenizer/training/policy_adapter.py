"""Applies a tokenizer's policies on behalf of the search, which knows only bytes and keys.

Normalization, added tokens and WordPiece's word rule all limit which strings can ever be matched.
"""

import dataclasses
from collections.abc import Callable, Iterable

import numpy as np

from ..core import plan
from ..core.backend import Bytes, SupportsCount, SupportsPairs
from ..core.config import word_rule
from ..core.engine import Engine
from ..core.growth import Matchability
from ..core.vocabulary import as_text
from .rules import PieceRules
from .units import Counts


def matched_keys(engine: Engine) -> dict[bytes, None]:
    """Returns the keys that a tokenizer's trie holds, as an ordered set."""
    rule, pieces = word_rule(engine.definition.config), engine.matchable
    keys = plan.wordpiece_keys(pieces, rule)[0] if rule else pieces
    return dict.fromkeys(filter(None, keys))


class PolicyAdapter:
    """Converts between keys and pieces, and tells which keys can be added to the tokenizer `base`.

    Attributes:
        keys: The keys that `base` matches already.
        reach: Tells why a piece could never be matched under `base`.
        has_bytes: Whether `base` falls back to bytes, and not to an unknown token.
    """

    def __init__(self, base: Engine) -> None:
        self._base, self._rule = base, word_rule(base.definition.config)
        self.keys = matched_keys(base)
        config, tokens = base.definition.config, base.definition.vocabulary.added.values()
        # The trainer cuts special tokens out of its text, so no new piece may contain one.
        self.reach = Matchability(base, plan.Recognize.ALL)
        self.has_bytes = config.fallback == "bytes"
        # Without these policies, every substring of a unit can be matched as a piece, so the slow
        # check of each candidate is skipped.
        self._needs_checks = bool(
            self._rule
            or config.lowercase
            or config.normalization != "none"
            or any(token.single_word for token in tokens)
        )

    def piece(self, key: bytes) -> bytes:
        """Returns the piece that a key stands for."""
        if self._rule is None:
            return key
        return key[1:] if key.startswith(b" ") else self._rule.prefix.encode() + key

    def key(self, piece: bytes) -> bytes | None:
        """Returns the key of a piece, or None for a WordPiece piece that cannot have one."""
        return plan.wordpiece_keys((piece,), self._rule)[0][0] if self._rule else piece

    def has_id(self, key: bytes) -> bool:
        return key in self.keys or self.piece(key) in self._base.names.by_bytes

    def are_usable(self, keys: list[bytes]) -> list[bool]:
        """Returns, for each substring of the units, whether it can become a new piece."""
        if self._needs_checks:
            return list(map(self._is_usable, keys))
        return [not self.has_id(key) for key in keys]

    def _is_usable(self, key: bytes) -> bool:
        piece = self.piece(key)
        is_new = self.key(piece) == key and not self.has_id(key)
        return is_new and not self.reach.why_never_matched(piece)

    def counter_factory(
        self, rules: PieceRules, new_keys: Iterable[bytes], threads: int
    ) -> Callable[[], SupportsCount]:
        """Returns a function that makes empty unit counters.

        The counters cut text only at positions that no piece can span. That covers the pieces of
        the base, those of `new_keys`, and every piece that `rules` allow to be learned.
        """
        cuts, fixed = rules.cuts(), [*self.keys, *new_keys]
        # No learned piece has a digit, so cutting inside a digit group changes no price.
        spanning = [key for key in fixed if len(key) > 1 and not (rules.digits and key.isdigit())]
        joined = _joined_bytes(spanning, cuts)
        return lambda: self._base.unit_counter(cuts, joined, threads)

    def without_unknown_words(self, counts: Counts) -> Counts:
        """Returns the counts with a weight of 0 for each word that is too long for WordPiece.

        Such a word becomes the unknown token whatever the pieces are, so it teaches nothing.
        """
        if self._rule is None or not len(counts.sizes):
            return counts
        starts_character = (counts.text & 0xC0 != 0x80) & (counts.text != ord(" "))
        lengths = np.add.reduceat(
            starts_character, np.cumsum(counts.sizes) - counts.sizes, dtype=int
        )
        weights = np.where(lengths <= self._rule.max_word_length, counts.weights, 0)
        return dataclasses.replace(counts, weights=weights)


def _joined_bytes(keys: list[bytes], cuts: SupportsPairs) -> Bytes:
    """Finds the byte pairs at which `cuts` would cut one of `keys` in two.

    The counter must not cut between such a pair. The result has a flag for each of the 65,536
    pairs, or is empty if no pair is flagged.
    """
    text = np.frombuffer(b"".join(keys), np.uint8)
    sizes = np.fromiter(map(len, keys), np.int64, len(keys))
    is_cut = cuts.apply(text) != 0
    # A key that is not UTF-8 holds parts of characters, whose kinds are not known.
    is_cut |= np.repeat(np.array([as_text(key) is None for key in keys], bool), sizes)
    # The position before a key's first byte is not inside that key.
    is_cut[np.cumsum(sizes) - sizes] = False
    offsets = np.flatnonzero(is_cut)
    joined = np.zeros(256 * 256 if len(offsets) else 0, np.uint8)
    joined[text[offsets - 1].astype(np.int64) * 256 + text[offsets]] = 1
    return joined
