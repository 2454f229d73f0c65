"""Normalizes ordinary text before it is matched, and tracks where each byte came from."""

import itertools
from collections.abc import Sequence

from ..unicode.rules import BARRIER
from .traced import Origin, Traced, char_at, encode, join, trace

# A search in a character map reads at most this many bytes. Real keys are a few characters long,
# but a damaged map could hold a cycle.
MAX_KEY_BYTES = 64

Item = tuple[int, Origin]  # This is a code point with its origin.


class CodePointRules:
    """Expands, reorders and composes code points by the tables of a `unicode.rules.Rules`."""

    def __init__(
        self,
        expansions: Sequence[tuple[int, Sequence[int]]],
        classes: Sequence[tuple[int, int]],
        compositions: Sequence[tuple[int, int, int]],
    ) -> None:
        self.expansions = dict(expansions)
        self.classes = dict(classes)
        self.compositions = {(first, second): composed for first, second, composed in compositions}
        self.seconds = {second for _, second in self.compositions}

    def rewrite(self, text: Traced) -> Traced:
        parts: list[tuple[bytes, Origin]] = []
        for cluster in self._clusters(text.characters()):
            before = [(encode(char), origin) for char, origin in cluster]
            after = self._apply(cluster)
            # An unchanged cluster keeps its own origins, since decomposing a letter and composing
            # it again would blur the origins of the marks after it.
            is_same = b"".join(data for data, _ in before) == b"".join(data for data, _ in after)
            parts += before if is_same else after
        return join(parts)

    def _clusters(self, characters: list[tuple[str, Origin]]) -> list[list[tuple[str, Origin]]]:
        """Splits text into stretches across whose ends nothing is reordered or composed."""
        clusters: list[list[tuple[str, Origin]]] = [[]]
        for char, origin in characters:
            codes = self.expansions.get(ord(char), [ord(char)])
            if codes and codes[0] not in self.classes and codes[0] not in self.seconds:
                clusters.append([])
            clusters[-1].append((char, origin))
        return clusters

    def _apply(self, cluster: list[tuple[str, Origin]]) -> list[tuple[bytes, Origin]]:
        """Normalizes one cluster, and returns the bytes and the origin of each character."""
        expanded = [
            (code, origin)
            for char, origin in cluster
            for code in self.expansions.get(ord(char), [ord(char)])
        ]
        items = self._compose(self._reorder(expanded))
        return [(encode(chr(code)), origin) for code, origin in items if code != BARRIER]

    def _reorder(self, items: list[Item]) -> list[Item]:
        """Sorts each run of marks by class. Origins stay in place, so offsets never decrease."""
        codes: list[int] = []
        for _, run in itertools.groupby((code for code, _ in items), self.classes.__contains__):
            codes += sorted(run, key=lambda code: self.classes.get(code, 0))
        return [(code, origin) for code, (_, origin) in zip(codes, items, strict=True)]

    def _compose(self, items: list[Item]) -> list[Item]:
        """Applies Unicode's canonical composition.

        A *starter* is a character that is not a combining mark. A character composes with the last
        starter unless a mark of the same or a higher class lies between them.
        """
        kept: list[Item] = []
        starter = None
        for code, origin in items:
            if starter is not None and (
                composed := self.compositions.get((kept[starter][0], code))
            ):
                last_class = self.classes.get(kept[-1][0], 0)
                if starter == len(kept) - 1 or last_class < self.classes.get(code, 0):
                    kept[starter] = (composed, kept[starter][1])
                    # The last kept character takes the origin, so that offsets never run backwards.
                    kept[-1] = (kept[-1][0], (kept[-1][1][0], origin[1]))
                    continue
            if code not in self.classes:
                starter = len(kept)
            kept.append((code, origin))
        return kept


class CharacterMap:
    """Applies SentencePiece's character map, which replaces the longest key at each position.

    The keys are stored as a darts-clone double array, whose items that library calls units.
    """

    def __init__(self, units: Sequence[int], replacements: bytes) -> None:
        self.units, self.replacements = units, replacements + b"\0"

    def rewrite(self, text: Traced) -> Traced:
        parts, at = [], 0
        while at < len(text.data):
            size, replacement = self._longest_match(text.data[at : at + MAX_KEY_BYTES])
            if size:
                parts.append((replacement, text.origin(at, at + size)))
            else:
                size = len(encode(char_at(text.data, at)))
                parts += [(text.data[i : i + 1], text.origins[i]) for i in range(at, at + size)]
            at += size
        return join(parts)

    def _longest_match(self, data: bytes) -> tuple[int, bytes]:
        """Returns the size and the replacement of the longest key at the start, or (0, b"")."""

        def unit(index: int) -> int:
            return self.units[index] if index < len(self.units) else 0xFFFFFFFF

        def children(slot: int) -> int:
            return slot ^ (unit(slot) >> 10 << (8 if unit(slot) & 0x200 else 0))

        longest, slot = (0, b""), 0
        for size, byte in enumerate(data, 1):
            slot = children(slot) ^ byte
            # A unit's low byte is its label, bit 8 says that a key ends there, and bit 31 marks a
            # unit that holds a value: the offset of a replacement.
            if unit(slot) & 0x800000FF != byte:
                break
            start = unit(children(slot)) & 0x7FFFFFFF
            if unit(slot) & 0x100 and start < len(self.replacements) - 1:
                longest = size, self.replacements[start : self.replacements.index(0, start)]
        return longest


class Normalizer:
    """Runs the rewriters in order, and then collapses runs of spaces if it is asked to."""

    def __init__(
        self, rewriters: Sequence[CodePointRules | CharacterMap], collapse_spaces: bool
    ) -> None:
        self.rewriters, self.collapse_spaces = rewriters, collapse_spaces

    def normalize(self, text: bytes, is_whole: bool) -> bytes:
        return self.apply(trace(text), is_whole, is_whole).data

    def apply(self, text: Traced, starts_text: bool, ends_text: bool) -> Traced:
        """Normalizes a stretch. Collapsing strips spaces only from an end of the whole text."""
        for rewriter in self.rewriters:
            text = rewriter.rewrite(text)
        if not self.collapse_spaces:
            return text
        data = text.data
        begin = len(data) - len(data.lstrip(b" ")) if starts_text else 0
        end = len(data.rstrip(b" ")) if ends_text else len(data)
        kept = [i for i in range(begin, end) if i == 0 or data[i - 1 : i + 1] != b"  "]
        return Traced(bytes(data[i] for i in kept), [text.origins[i] for i in kept])
