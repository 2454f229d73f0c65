"""From documents to the bytes of their ids."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.plan import Recognize
from ...core.streaming import ArrayStream
from ...support.errors import checked_flag
from ...tokenizer import Tokenizer, TokenizerLike, as_tokenizer, engine_of, load
from ..formats import id_dtype

UNKNOWN = "unknown tokens"
_STREAM_BYTES = 2**18


@dataclass(frozen=True)
class DocumentEncoder:
    """All that decides the ids of a document, and the threads that find them."""

    tokenizer: Tokenizer
    bos: int | None
    eos: int | None
    bits: int
    allow_special: bool
    threads: int = 1

    @classmethod
    def choose(
        cls,
        tokenizer: TokenizerLike | None,
        *,
        bos: bool,
        eos: bool,
        bits: int | None,
        allow_special: bool,
    ) -> "DocumentEncoder":
        core = load() if tokenizer is None else as_tokenizer(tokenizer)
        needed = 16 if len(core) <= 2**16 else 32
        if bits not in (None, 16, 32):
            raise ValueError(f"bits must be 16 or 32, not {bits!r}")
        if (bits or needed) < needed:
            raise ValueError(f"the highest id, {len(core) - 1:,}, does not fit in 16 bits: use 32")
        marks = _role_id(core, "bos", bos), _role_id(core, "eos", eos)
        return cls(core, *marks, int(bits or needed), checked_flag(allow_special, "allow_special"))

    @property
    def dtype(self) -> np.dtype[Any]:
        return id_dtype(self.bits)

    def whole(self, texts: list[str], changed: Counter[str]) -> tuple[bytes, NDArray[np.int64]]:
        """The ids, and the length of each document. One that has no tokens is left out."""
        batch = self.tokenizer.tokenize_batch(
            texts, threads=self.threads, allow_special=self.allow_special
        )
        self._count_unknown(batch.ids, changed)
        ids, bounds = batch.ids.astype(self.dtype).data, batch.bounds.tolist()
        rows = [ids[start:stop] for start, stop in itertools.pairwise(bounds) if start < stop]
        before, after = self._marker(self.bos), self._marker(self.eos)
        lengths = np.diff(batch.bounds)
        lengths = lengths[lengths > 0] + len(before + after) // self.dtype.itemsize
        return before + (after + before).join(rows) + after if rows else b"", lengths

    def streamed(self, parts: Iterable[str], changed: Counter[str]) -> Iterator[bytes]:
        """The ids of one long document, in bounded memory."""
        has_begun = False
        for ids in filter(len, self._runs(parts)):
            self._count_unknown(ids, changed)
            yield b"" if has_begun else self._marker(self.bos)
            yield ids.astype(self.dtype).tobytes()
            has_begun = True
        yield self._marker(self.eos) if has_begun else b""

    def _runs(self, parts: Iterable[str]) -> Iterator[NDArray[np.int32]]:
        recognize = Recognize.ALL if self.allow_special else Recognize.ORDINARY
        stream = ArrayStream(engine_of(self.tokenizer), recognize, self.threads)
        held = bytearray()
        for part in parts:
            for at in range(0, len(part), _STREAM_BYTES):
                held += part[at : at + _STREAM_BYTES].encode()
                if len(held) >= _STREAM_BYTES:
                    yield stream.feed(bytes(held))
                    held.clear()
        yield stream.feed(bytes(held))
        yield stream.finish()

    def _count_unknown(self, ids: NDArray[np.int32], changed: Counter[str]) -> None:
        """Before BOS and EOS are added, since one token may have all three roles."""
        if (config := self.tokenizer.config).fallback == "unk":
            unknown = engine_of(self.tokenizer).added_ids[config.unk or ""]
            if count := int(np.count_nonzero(ids == unknown)):
                changed[UNKNOWN] += count

    def _marker(self, id_: int | None) -> bytes:
        return b"" if id_ is None else id_.to_bytes(self.bits // 8, "little")


def _role_id(core: Tokenizer, role: str, is_wanted: bool) -> int | None:
    if not checked_flag(is_wanted, role):
        return None
    if (text := getattr(core.config, role)) is None:
        raise ValueError(
            f"the tokenizer has no {role.upper()} token. Give it one with `hf-trie convert "
            f"--{role} TEXT` or Config({role}=...), or do without: --no-{role} or {role}=False."
        )
    return engine_of(core).added_ids[text]
