"""Between a tokenizer's policies and the search, which knows only bytes and keys."""

import dataclasses
from collections.abc import Callable, Iterable

import numpy as np

from ..core import plan
from ..core.backend import Bytes, SupportsCount, SupportsPairs
from ..core.config import word_rule
from ..core.engine import Engine
from ..core.growth import Reach
from ..core.vocabulary import as_text
from .rules import PieceRules
from .units import Counts


def matched_keys(engine: Engine) -> dict[bytes, None]:
    """A key is a piece as the trie holds it."""
    rule, pieces = word_rule(engine.definition.config), engine.matchable
    return dict.fromkeys(filter(None, plan.wordpiece_keys(pieces, rule)[0] if rule else pieces))


class PolicyAdapter:
    """What can be added to `base`."""

    def __init__(self, base: Engine) -> None:
        self._base, self._rule = base, word_rule(base.definition.config)
        self.keys = matched_keys(base)
        config, tokens = base.definition.config, base.definition.vocabulary.added.values()
        # Special tokens count too, since the trainer cuts them out of its text.
        self.reach = Reach(base, plan.Recognize.ALL)
        self.has_bytes = config.fallback == "bytes"
        # Without these policies, whatever stands in the text that reaches the trie is matched.
        self._needs_checks = bool(
            self._rule
            or config.lowercase
            or config.normalization != "none"
            or any(token.single_word for token in tokens)
        )

    def piece(self, key: bytes) -> bytes:
        if self._rule is None:
            return key
        return key[1:] if key.startswith(b" ") else self._rule.prefix.encode() + key

    def key(self, piece: bytes) -> bytes | None:
        return plan.wordpiece_keys((piece,), self._rule)[0][0] if self._rule else piece

    def has_id(self, key: bytes) -> bool:
        return key in self.keys or self.piece(key) in self._base.names.by_bytes

    def are_usable(self, keys: list[bytes]) -> list[bool]:
        """Whether each of these strings from the text can be a new piece."""
        if self._needs_checks:
            return list(map(self._is_usable, keys))
        return [not self.has_id(key) for key in keys]

    def _is_usable(self, key: bytes) -> bool:
        piece = self.piece(key)
        is_new = self.key(piece) == key and not self.has_id(key)
        return is_new and not self.reach.why_never_matched(piece)

    def counter_maker(
        self, rules: PieceRules, new_keys: Iterable[bytes], threads: int
    ) -> Callable[[], SupportsCount]:
        """Its counters cut text where no piece can be: an old one, a new one or a later one."""
        cuts, fixed = rules.cuts(), [*self.keys, *new_keys]
        # Groups of digits never meet a new piece, so they need not be kept whole.
        spanning = [key for key in fixed if len(key) > 1 and not (rules.digits and key.isdigit())]
        joined = _joined_bytes(spanning, cuts)
        return lambda: self._base.unit_counter(cuts, joined, threads)

    def without_unknown_words(self, counts: Counts) -> Counts:
        """WordPiece gives up on a word that is too long, so nothing can be learned from one."""
        if self._rule is None or not len(counts.sizes):
            return counts
        starts_character = (counts.text & 0xC0 != 0x80) & (counts.text != ord(" "))
        lengths = np.add.reduceat(
            starts_character, np.cumsum(counts.sizes) - counts.sizes, dtype=int
        )
        weights = np.where(lengths <= self._rule.max_word_length, counts.weights, 0)
        return dataclasses.replace(counts, weights=weights)


def _joined_bytes(keys: list[bytes], cuts: SupportsPairs) -> Bytes:
    """Flags each pair of bytes that a key holds where `cuts` would cut. Empty if there is none."""
    text = np.frombuffer(b"".join(keys), np.uint8)
    sizes = np.fromiter(map(len, keys), np.int64, len(keys))
    is_cut = cuts.apply(text) != 0
    # A key that is not UTF-8 holds parts of characters, whose kinds are not known.
    is_cut |= np.repeat(np.array([as_text(key) is None for key in keys], bool), sizes)
    is_cut[np.cumsum(sizes) - sizes] = False
    places = np.flatnonzero(is_cut)
    joined = np.zeros(256 * 256 if len(places) else 0, np.uint8)
    joined[text[places - 1].astype(np.int64) * 256 + text[places]] = 1
    return joined
