"""What is done to ordinary text before it is matched."""

import itertools
from collections.abc import Sequence

from ..unicode.rules import BARRIER
from .traced import Origin, Traced, char_at, encode, join, trace

MAX_KEY_BYTES = 64  # In a character map. Real keys are a few characters; a damaged one could loop.

Item = tuple[int, Origin]


class CodePointRules:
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
            before, after = (
                [(encode(char), origin) for char, origin in cluster],
                self._apply(cluster),
            )
            # Taking a letter apart and joining it again would blur the origins of later marks.
            is_same = b"".join(data for data, _ in before) == b"".join(data for data, _ in after)
            parts += before if is_same else after
        return join(parts)

    def _clusters(self, characters: list[tuple[str, Origin]]) -> list[list[tuple[str, Origin]]]:
        """Stretches that neither reordering nor composing can cross."""
        clusters: list[list[tuple[str, Origin]]] = [[]]
        for char, origin in characters:
            codes = self.expansions.get(ord(char), [ord(char)])
            if codes and codes[0] not in self.classes and codes[0] not in self.seconds:
                clusters.append([])
            clusters[-1].append((char, origin))
        return clusters

    def _apply(self, cluster: list[tuple[str, Origin]]) -> list[tuple[bytes, Origin]]:
        expanded = [
            (code, origin)
            for char, origin in cluster
            for code in self.expansions.get(ord(char), [ord(char)])
        ]
        items = self._compose(self._reorder(expanded))
        return [(encode(chr(code)), origin) for code, origin in items if code != BARRIER]

    def _reorder(self, items: list[Item]) -> list[Item]:
        """Sort each run of marks by class. Origins stay, so offsets never run backwards."""
        codes: list[int] = []
        for _, run in itertools.groupby((code for code, _ in items), self.classes.__contains__):
            codes += sorted(run, key=lambda code: self.classes.get(code, 0))
        return [(code, origin) for code, (_, origin) in zip(codes, items, strict=True)]

    def _compose(self, items: list[Item]) -> list[Item]:
        kept: list[Item] = []
        starter = None
        for code, origin in items:
            if starter is not None and (
                composed := self.compositions.get((kept[starter][0], code))
            ):
                last_class = self.classes.get(kept[-1][0], 0)
                if starter == len(kept) - 1 or last_class < self.classes.get(code, 0):
                    kept[starter] = (composed, kept[starter][1])
                    kept[-1] = (kept[-1][0], (kept[-1][1][0], origin[1]))
                    continue
            if code not in self.classes:
                starter = len(kept)
            kept.append((code, origin))
        return kept


class CharacterMap:
    """SentencePiece's longest-match replacement, over a darts-clone array."""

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
        def unit(index: int) -> int:
            return self.units[index] if index < len(self.units) else 0xFFFFFFFF

        def children(slot: int) -> int:
            return slot ^ (unit(slot) >> 10 << (8 if unit(slot) & 0x200 else 0))

        longest, slot = (0, b""), 0
        for size, byte in enumerate(data, 1):
            slot = children(slot) ^ byte
            if unit(slot) & 0x800000FF != byte:
                break
            start = unit(children(slot)) & 0x7FFFFFFF
            if unit(slot) & 0x100 and start < len(self.replacements) - 1:
                longest = size, self.replacements[start : self.replacements.index(0, start)]
        return longest


class Normalizer:
    def __init__(
        self, rewriters: Sequence[CodePointRules | CharacterMap], collapse_spaces: bool
    ) -> None:
        self.rewriters, self.collapse_spaces = rewriters, collapse_spaces

    def normalize(self, text: bytes, is_whole: bool) -> bytes:
        return self.apply(trace(text), is_whole, is_whole).data

    def apply(self, text: Traced, starts_text: bool, ends_text: bool) -> Traced:
        for rewriter in self.rewriters:
            text = rewriter.rewrite(text)
        if not self.collapse_spaces:
            return text
        data = text.data
        begin = len(data) - len(data.lstrip(b" ")) if starts_text else 0
        end = len(data.rstrip(b" ")) if ends_text else len(data)
        kept = [i for i in range(begin, end) if i == 0 or data[i - 1 : i + 1] != b"  "]
        return Traced(bytes(data[i] for i in kept), [text.origins[i] for i in kept])
