"""A seeded sample of a corpus, of bounded size, drawn in one pass."""

import functools
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ..support.sampling import Reservoir

Parts = Iterable[tuple[bytes, bool]]  # UTF-8, and whether that ends a document.
Chunk = tuple[int, int, bytes]  # After the numbers of its document and its section.

_CHUNK_BYTES = 2**16
_CHUNK_OVERHEAD = 128  # What keeping a chunk takes besides its text.
# A document as long as this, not counting repetition, has several sections.
_DOCUMENT_BYTES = 2**20
# With this share of the text in later sections, long documents are collections, and each section
# counts as a document. With less, they are stray logs and tables among real documents.
_COLLECTION_SHARE = 0.1
# With fewer documents than this, what only one of them has is much of the language.
_FEWEST_DOCUMENTS = 8
_STAND_IN_DOCUMENTS = 64

# The last place to cut, by preference: where no piece can be, where few are, between characters.
_CUTS = [
    re.compile(b"(?s).+" + place)
    for place in (rb"\n(?=[!-~])", rb"[^ ](?= )", rb"(?=[^\x80-\xbf])")
]


@dataclass(frozen=True)
class Sample:
    """Chunks of text in random order, each with the number of its document."""

    texts: tuple[bytes, ...]
    documents: NDArray[np.int64]
    is_over_budget: bool = False  # Of a `draw`: whether text had to be left out.
    sources: Mapping[str, int] = field(default_factory=dict)  # Their bytes, if they have weights.

    @functools.cached_property
    def _sizes(self) -> NDArray[np.int64]:
        return np.fromiter(map(len, self.texts), np.int64, len(self.texts))

    @property
    def size(self) -> int:
        return int(self._sizes.sum())

    def part(self, start: float, size: int) -> "Sample":
        """About `size` bytes from a place between 0 and 1, with each document's chunks together."""
        order = np.roll(np.arange(len(self.texts)), -int(start * len(self.texts)))
        chosen = order[: np.searchsorted(np.cumsum(self._sizes[order]), size) + 1]
        chosen = chosen[np.argsort(self.documents[chosen], kind="stable")]
        return Sample(tuple(self.texts[i] for i in chosen.tolist()), self.documents[chosen])

    def split(self, count: int) -> list["Sample"]:
        """Of a `part`: at most `count` runs of whole documents, of about equal size."""
        ends = np.concatenate([[0], np.cumsum(self._sizes)])
        middles = np.searchsorted(ends[1:], np.arange(1, count) * ends[-1] // count)
        cuts = np.searchsorted(self.documents, self.documents[middles]).tolist()
        return [
            Sample(self.texts[first:last], self.documents[first:last])
            for first, last in zip([0, *cuts], [*cuts, len(self.texts)], strict=True)
            if first < last
        ]


def draw(parts: Parts, budget: int, seed: int) -> Sample:
    """A random sample of at most `budget` bytes of a corpus, in chunks, from one pass."""
    return as_sample(*draw_chunks(parts, budget, seed))


def draw_chunks(
    parts: Parts, budget: int, seed: int | str, *, is_share: bool = False
) -> tuple[list[Chunk], bool]:
    """In random order, and whether any were left out.

    A source's share is to be filled with text, so there only the shortest records pay for their
    memory, and there is room for one chunk more.
    """
    reservoir = Reservoir[Chunk](budget + is_share * _CHUNK_BYTES, seed)
    for chunk in _numbered(chunks(parts, _CHUNK_BYTES)):
        size = len(chunk[-1])
        reservoir.offer(
            chunk, max(size, _CHUNK_OVERHEAD // 4) if is_share else size + _CHUNK_OVERHEAD
        )
    return reservoir.shuffled(), reservoir.cutoff < 1


def as_sample(kept: list[Chunk], is_over_budget: bool) -> Sample:
    """Decides what counts as a document."""
    texts = [chunk for _, _, chunk in kept]
    later = sum(len(chunk) for document, section, chunk in kept if section != document)
    has_collections = later >= _COLLECTION_SHARE * sum(map(len, texts))
    documents = [section if has_collections else document for document, section, _ in kept]
    if len(set(documents)) < _FEWEST_DOCUMENTS:
        size = max(16, sum(map(len, texts)) // _STAND_IN_DOCUMENTS)
        texts = [chunk for chunk, _ in chunks(((text, True) for text in texts), size) if chunk]
        documents = list(range(len(texts)))
    return Sample(tuple(texts), np.array(documents, np.int64), is_over_budget)


def chunks(parts: Parts, size: int) -> Parts:
    """Cut at the same places however the documents were divided into parts."""
    held = bytearray()
    for part, is_last in parts:
        held += part
        while len(held) > size:
            found = (cut.match(held, size // 2, size + 1) for cut in _CUTS)
            end = next((match.end() for match in found if match), size)
            yield bytes(held[:end]), False
            del held[:end]
        if is_last:
            yield bytes(held), True
            held.clear()


def _numbered(parts: Parts) -> Iterator[Chunk]:
    """A document has its first section's number."""
    document = section = size = varied = 0
    for chunk, is_last in parts:
        # Endless repetition says nothing new, and must not crowd the other documents out.
        if chunk and size < 4 * _DOCUMENT_BYTES:
            yield document, section, chunk
        if not is_last:
            size += len(chunk)
            varied += 8 * len(np.unique(np.frombuffer(chunk, np.uint64, len(chunk) // 8)))
        if is_last or varied >= _DOCUMENT_BYTES:
            section, size, varied = section + 1, 0, 0
        if is_last:
            document = section
