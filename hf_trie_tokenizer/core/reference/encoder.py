"""Runs every stage from text to ids.

The raw added tokens are cut out, the text between them is normalized, and the normalized added
tokens are cut out. What remains gets its prefix space or its word marks, and is matched in the
trie. The parameters for threads and for the size of a part are ignored, since they change no id.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..plan import TokenFields
from ..vocabulary import as_text
from .added_tokens import AddedTokens
from .normalizer import Normalizer
from .traced import Origin, Traced, char_at, decode, encode, trace
from .trie import Match, Trie
from .wordpiece import CharClasses, WordPiece

Coin = Callable[[], bool]  # Each call is one random draw, which is true if dropout skips a match.


class Token(NamedTuple):
    """An id, with the start and the end of its text in the caller's input."""

    id: int
    origin: Origin


class Ordinary(NamedTuple):
    """A stretch between added tokens, and whether it starts or ends the text that was cut."""

    text: Traced
    is_first: bool
    is_last: bool


class Encoder:
    """Turns texts into ids. `backend.SupportsEncode` states what each output method returns."""

    def __init__(
        self,
        trie: Trie,
        wordpiece: WordPiece | None,
        raw_tokens: Sequence[TokenFields],
        normalized_tokens: Sequence[TokenFields],
        classes: CharClasses | None,
        normalizer: Normalizer,
        prefix_space: bool,
        unknown: int | None,
        part_size: int,
        cut_context: int,
    ) -> None:
        self.trie, self.wordpiece, self.normalizer = trie, wordpiece, normalizer
        self.raw_tokens = AddedTokens(raw_tokens, classes)
        self.normalized_tokens = AddedTokens(normalized_tokens, classes)
        self.prefix_space, self.unknown = prefix_space, unknown

    def tokens(
        self,
        text: str | bytes,
        recognize: int,
        starts_text: bool = True,
        ends_text: bool = True,
        coin: Coin | None = None,
    ) -> Iterator[Token]:
        """Yields the tokens of one text. Every output method is built on this one."""
        for part in self.prepared(text, recognize, starts_text, ends_text):
            if isinstance(part, Token):
                yield part
            else:
                yield from self._match(part, coin)

    def prepared(
        self, text: str | bytes, recognize: int, starts_text: bool, ends_text: bool
    ) -> Iterator[Token | Traced]:
        """Yields the added tokens, and the text between them as it reaches the trie."""
        for raw in _cut_out(self.raw_tokens, trace(text), recognize):
            if isinstance(raw, Token):
                yield raw
                continue
            starts = starts_text and raw.is_first
            normalized = self.normalizer.apply(raw.text, starts, ends_text and raw.is_last)
            for part in _cut_out(self.normalized_tokens, normalized, recognize):
                if isinstance(part, Token):
                    yield part
                else:
                    yield self._with_spaces(part.text, starts and part.is_first)

    def _with_spaces(self, text: Traced, starts_text: bool) -> Traced:
        """Inserts the space before each WordPiece word, or else the prefix space of a text."""
        if self.wordpiece:
            return self.wordpiece.mark_words(text)
        if self.prefix_space and starts_text:
            start = text.origins[0][0]
            return Traced(b" " + text.data, [(start, start), *text.origins])
        return text

    def _match(self, text: Traced, coin: Coin | None) -> Iterator[Token]:
        """Yields the pieces of a prepared stretch, and the unknown token for what is unmatched."""

        def drops(begin: int, end: int) -> bool:
            """Decides whether dropout skips a match. It never skips a single character."""
            if self.wordpiece and text.data[begin] == ord(" "):
                begin += 1  # The mark before a word does not count as a character.
            has_several_characters = end > begin + len(encode(char_at(text.data, begin)))
            return coin is not None and has_several_characters and coin()

        matches = list(self.trie.match(text.data, drops if coin else None))
        if self.wordpiece:
            matches = self.wordpiece.replace_unknown_words(text.data, matches)
        else:
            matches = list(_merge_unmatched(text.data, matches))
        for id_, begin, end in matches:
            id_ = self.unknown if id_ is None else id_
            assert id_ is not None, "byte fallback leaves no byte unmatched"
            yield Token(id_, text.origin(begin, end))

    def lists(
        self, texts: Sequence[Any], recognize: int, threads: int, limit: int | None
    ) -> list[list[int]]:
        return [
            [token.id for token in self.tokens(text, recognize)][:limit]
            for text in _unpacked(texts)
        ]

    def arrays(
        self,
        texts: Sequence[Any],
        recognize: int,
        threads: int,
        limit: int | None = None,
        offsets: bool = False,
        starts_text: bool = True,
        ends_text: bool = True,
    ) -> tuple[NDArray[np.int32], NDArray[np.int64], NDArray[np.int64] | None]:
        rows = [
            list(self.tokens(text, recognize, starts_text, ends_text))[:limit]
            for text in _unpacked(texts)
        ]
        ids = np.array([token.id for row in rows for token in row], np.int32)
        spans = np.array([token.origin for row in rows for token in row], np.int64).reshape(-1, 2)
        return ids, np.cumsum([0, *map(len, rows)], dtype=np.int64), spans if offsets else None

    def documents(
        self,
        texts: Sequence[Any],
        recognize: int,
        threads: int,
        before: Sequence[int],
        after: Sequence[int],
        is_32_bit: bool,
    ) -> tuple[bytes, NDArray[np.int64]]:
        rows = [
            [*before, *row, *after] for row in self.lists(texts, recognize, threads, None) if row
        ]
        ids = np.array([*itertools.chain(*rows)], "<u4" if is_32_bit else "<u2")
        return ids.tobytes(), np.array([*map(len, rows)], np.int64)

    def count(self, texts: Sequence[Any], recognize: int, threads: int) -> int:
        return sum(map(len, self.lists(texts, recognize, threads, None)))

    def sample(self, text: str | bytes, recognize: int, threshold: int, seed: int) -> list[int]:
        draws = _splitmix64(seed)
        tokens = self.tokens(text, recognize, coin=lambda: next(draws) >> 32 < threshold)
        return [token.id for token in tokens]

    def next_cut(self, text: bytes, start: int, stop: int, between_tokens: bool) -> int:
        """Returns the first safe cut that is simple to prove, or else `stop`.

        The kernel finds more cuts than this, so a stream buffers more text on this backend.
        """
        finders = [self.raw_tokens, self.normalized_tokens]
        rewrites = self.normalizer.rewriters or self.normalizer.collapse_spaces or self.wordpiece
        if rewrites or any(finder.has_flags for finder in finders):
            return stop
        tries = [finder.trie for finder in finders]
        if not between_tokens:
            tries.append(self.trie)
        for at in range(max(start, 1), min(stop, len(text))):
            starts_character = text[at] >> 6 != 0b10
            if starts_character and not any(text[at - 1 : at + 1] in trie.pairs for trie in tries):
                return at
        return stop


def are_utf8(packed: Sequence[Any]) -> bool:
    """Tells whether each of the packed texts is valid UTF-8 by itself."""
    return all(isinstance(text, str) or as_text(text) is not None for text in _unpacked(packed))


def _unpacked(texts: Sequence[Any]) -> Iterator[str | bytes]:
    """Yields each text, and splits each packed item into the texts that it holds."""
    for text in texts:
        if isinstance(text, tuple):
            yield from (text[0][begin:end].tobytes() for begin, end in itertools.pairwise(text[1]))
        else:
            yield text


def _cut_out(added: AddedTokens, text: Traced, recognize: int) -> Iterator[Token | Ordinary]:
    """Yields the added tokens of a text and the nonempty stretches between them, in order."""
    done = 0
    for id_, begin, end in added.find(text.data, recognize):
        assert id_ is not None
        if begin > done:
            yield Ordinary(text.slice(done, begin), done == 0, False)
        yield Token(id_, text.origin(begin, end))
        # As in `tokenizers`, this may move back into spaces that the previous token stripped.
        done = end
    if done < len(text.data):
        yield Ordinary(text.slice(done, len(text.data)), done == 0, True)


def _merge_unmatched(data: bytes, matches: list[Match]) -> Iterator[Match]:
    """Joins unmatched bytes, so that each character or invalid byte gets one unknown token."""
    for is_unmatched, group in itertools.groupby(matches, lambda match: match.id is None):
        run = list(group)
        if not is_unmatched:
            yield from run
            continue
        at = run[0].begin
        for char in decode(data[at : run[-1].end]):
            yield Match(None, at, at := at + len(encode(char)))


def _splitmix64(state: int) -> Iterator[int]:
    """Yields the 64-bit random numbers of SplitMix64, which the kernel draws too."""
    while True:
        bits = state = (state + 0x9E3779B97F4A7C15) % 2**64
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        yield bits ^ bits >> 31
