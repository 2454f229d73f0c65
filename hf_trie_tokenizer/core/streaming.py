"""Encodes text that arrives in chunks, and decodes ids that arrive one by one.

A *safe cut* is an offset at which a text can be split with no change to its ids. The encoder emits
the ids before the last safe cut, and buffers the text after it.
"""

import codecs
from collections.abc import Iterable

import numpy as np

from ..support.text import utf8
from ..support.threads import threads_for
from .backend import Ids
from .engine import CUT_CONTEXT, Engine, as_row, is_one_id
from .plan import Recognize
from .vocabulary import MAX_PIECE_BYTES

# A buffer that reaches this size without a safe cut is cut at a token boundary instead.
_FORCE_CUT_AFTER = 65_536


class StreamEncoder:
    """Turn text that arrives in chunks into the ids of the whole. `stream_encoder` makes one.

    Args:
        engine: Internal.
        recognize: Internal.

    Example:
        >>> stream = build(["play", "ing"]).stream_encoder()
        >>> stream.feed("pla") + stream.feed("ying") + stream.finish()
        [0, 1]
    """

    def __init__(self, engine: Engine, recognize: Recognize) -> None:
        self._stream = ArrayStream(engine, recognize)

    def feed(self, chunk: str | bytes) -> list[int]:
        """Take more text, and give the ids that no later text can change.

        Args:
            chunk: A `str`, or bytes, which may end inside a character.

        Example:
            >>> build(["play", "playing"]).stream_encoder().feed("play")
            []
        """
        ids: list[int] = self._stream.feed(chunk).tolist()
        return ids

    def finish(self) -> list[int]:
        """Give the remaining ids. The encoder is then ready for another text.

        Example:
            >>> stream = build(["play", "playing"]).stream_encoder()
            >>> stream.feed("play"), stream.finish()
            ([], [0])
        """
        ids: list[int] = self._stream.finish().tolist()
        return ids


class ArrayStream:
    """Does the work of `StreamEncoder`, and returns arrays of ids.

    `starts_text` is false if the first chunk comes from the middle of a text.
    """

    def __init__(
        self,
        engine: Engine,
        recognize: Recognize,
        threads: int | None = None,
        *,
        starts_text: bool = True,
    ) -> None:
        self._engine, self._recognize, self._threads = engine, recognize, threads
        self._buffer = bytearray()
        self._starts_text = starts_text
        self._search_from = 0  # The buffer has no safe cut before this offset.
        self._force_cut_at = _FORCE_CUT_AFTER

    def feed(self, chunk: str | bytes) -> Ids:
        """Buffers a chunk, and returns the ids up to the last safe cut, which may be none."""
        self._buffer += utf8(chunk)
        cut = self._last_cut(self._search_from, between_tokens=False)
        if not cut and len(self._buffer) >= self._force_cut_at:
            cut = self._final_token_boundary()
            # If that found no cut, waiting until the buffer has doubled keeps the work linear.
            self._force_cut_at = 2 * len(self._buffer)
        ids = self._release(cut, ends_text=False) if cut else np.empty(0, np.int32)
        self._search_from = max(0, len(self._buffer) - 2 * CUT_CONTEXT)
        return ids

    def buffered_text(self) -> tuple[bytes, bool]:
        """Returns the buffered text, and whether that text is the start of the whole text."""
        return bytes(self._buffer), self._starts_text

    def finish(self) -> Ids:
        """Returns the ids of the buffered text, and makes the stream ready for another text."""
        self._search_from = 0
        return self._release(len(self._buffer), ends_text=True)

    def _release(self, size: int, *, ends_text: bool) -> Ids:
        """Encodes the first `size` bytes of the buffer, and removes them from it."""
        text = bytes(self._buffer[:size])
        threads = self._threads or threads_for(text)
        ids, _, _ = self._engine.encode_arrays(
            (text,), self._recognize, threads, starts_text=self._starts_text, ends_text=ends_text
        )
        del self._buffer[:size]
        self._starts_text, self._force_cut_at = ends_text, _FORCE_CUT_AFTER
        return ids

    def _last_cut(self, earliest: int, *, between_tokens: bool) -> int:
        """Returns a safe cut near the buffer's end but not before `earliest`, or 0 for none.

        It searches backwards in windows that double, so the work is linear in the distance covered.
        """
        stop, size = len(self._buffer) - CUT_CONTEXT, 8
        while stop > earliest:
            start = max(earliest, stop - size)
            if cut := self._first_cut(start, stop, between_tokens):
                return cut
            stop, size = start, 2 * size
        return 0

    def _first_cut(self, start: int, stop: int, between_tokens: bool) -> int:
        """Returns the buffer's first safe cut from `start` up to `stop`, or 0 for none."""
        offset = max(0, start - CUT_CONTEXT)
        window = bytes(self._buffer[offset : stop + CUT_CONTEXT])
        cut = offset + self._engine.next_cut(window, start - offset, stop - offset, between_tokens)
        return cut if cut < stop else 0

    def _final_token_boundary(self) -> int:
        """Returns a token boundary in the buffer that no later text can move, or 0 for none.

        This is the fallback for text with no safe cut, in which every pair of bytes is inside some
        piece. A boundary is final once the longest piece could not reach from it to unseen text.
        """
        text = bytes(self._buffer[: self._last_cut(0, between_tokens=True)])
        _, _, spans = self._engine.encode_arrays(
            (text,), self._recognize, offsets=True, starts_text=self._starts_text, ends_text=False
        )
        # An unfinished added token could still change the last `MAX_PIECE_BYTES` bytes. The loop
        # goes back by as many tokens again, each a byte or more, so that no piece can reach those.
        final_count = int((spans[:, 1] <= len(text) - MAX_PIECE_BYTES).sum())
        for token in range(final_count - MAX_PIECE_BYTES, 0, -1):
            at = int(spans[token, 0])
            if spans[token - 1, 1] == at and self._first_cut(at, at + 1, True):
                return at
        return 0


class StreamDecoder:
    """Turn ids into text as they arrive, never splitting a character. `stream_decoder` makes one.

    Args:
        engine: Internal.

    Example:
        >>> stream = load().stream_decoder()
        >>> "".join(map(stream.feed, load().tokenize("kiwi 🥝"))) + stream.finish()
        'kiwi 🥝'
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._utf8 = codecs.getincrementaldecoder("utf-8")("replace")
        self._starts_text = True

    def feed(self, ids: int | Iterable[int]) -> str:
        """Take more ids, and give the text that they complete.

        Args:
            ids: One id, or a row of them.

        Example:
            >>> stream = load().stream_decoder()
            >>> stream.feed(0xC3), stream.feed([0xA9, 0x21])
            ('', 'é!')
        """
        row = as_row([ids] if is_one_id(ids) else ids)
        data = self._engine.decode(row, starts_text=self._starts_text)
        if len(row):
            self._starts_text = False
        return self._utf8.decode(data)

    def finish(self) -> str:
        r"""Give U+FFFD for any unfinished character. The decoder is then ready for another text.

        Example:
            >>> stream = load().stream_decoder()
            >>> stream.feed(0xC3), ascii(stream.finish())
            ('', "'\\ufffd'")
        """
        self._starts_text = True
        return self._utf8.decode(b"", final=True)
