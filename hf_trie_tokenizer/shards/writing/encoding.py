"""From documents to the bytes of their ids."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.backend import Texts
from ...core.config import template_start
from ...core.facts import DOCUMENT_END
from ...core.plan import Recognize
from ...core.streaming import ArrayStream
from ...core.vocabulary import brief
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
        bos: bool | None,
        eos: bool,
        end_token: str | None,
        bits: int | None,
        allow_special: bool,
    ) -> "DocumentEncoder":
        core = load() if tokenizer is None else as_tokenizer(tokenizer)
        needed = 16 if len(core) <= 2**16 else 32
        if bits not in (None, 16, 32):
            raise ValueError(f"bits must be 16 or 32, not {bits!r}")
        if (bits or needed) < needed:
            raise ValueError(f"the highest id, {len(core) - 1:,}, does not fit in 16 bits: use 32")
        marks = _start_id(core, bos), _end_id(core, eos, end_token)
        return cls(core, *marks, int(bits or needed), checked_flag(allow_special, "allow_special"))

    @property
    def dtype(self) -> np.dtype[Any]:
        return id_dtype(self.bits)

    @property
    def _recognize(self) -> Recognize:
        return Recognize.ALL if self.allow_special else Recognize.ORDINARY

    def whole(self, texts: Texts, changed: Counter[str]) -> tuple[bytes, NDArray[np.int64]]:
        """The ids, and the length of each document. One that has no tokens is left out."""
        before, after = ([] if id_ is None else [id_] for id_ in (self.bos, self.eos))
        ids, lengths = engine_of(self.tokenizer).encode_documents(
            texts, self._recognize, self.threads, before, after, self.bits
        )
        self._count_unknown(np.frombuffer(ids, self.dtype), len(lengths), changed)
        return ids, lengths

    def streamed(self, parts: Iterable[str], changed: Counter[str]) -> Iterator[bytes]:
        """The ids of one long document, in bounded memory."""
        has_begun = False
        for ids in filter(len, self._runs(parts)):
            self._count_unknown(ids, 0, changed)
            yield b"" if has_begun else self._marker(self.bos)
            yield ids.astype(self.dtype).tobytes()
            has_begun = True
        yield self._marker(self.eos) if has_begun else b""

    def _runs(self, parts: Iterable[str]) -> Iterator[NDArray[np.int32]]:
        stream = ArrayStream(engine_of(self.tokenizer), self._recognize, self.threads)
        held = bytearray()
        for part in parts:
            for at in range(0, len(part), _STREAM_BYTES):
                held += part[at : at + _STREAM_BYTES].encode()
                if len(held) >= _STREAM_BYTES:
                    yield stream.feed(bytes(held))
                    held.clear()
        yield stream.feed(bytes(held))
        yield stream.finish()

    def _count_unknown(self, ids: NDArray[Any], documents: int, changed: Counter[str]) -> None:
        """The BOS and EOS of so many documents are among the ids, and may be the unknown token."""
        if (config := self.tokenizer.config).fallback == "unk":
            unknown = engine_of(self.tokenizer).added_ids[config.unk or ""]
            markers = documents * (self.bos, self.eos).count(unknown)
            if count := int(np.count_nonzero(ids == unknown)) - markers:
                changed[UNKNOWN] += count

    def _marker(self, id_: int | None) -> bytes:
        return b"" if id_ is None else id_.to_bytes(self.bits // 8, "little")


def _start_id(core: Tokenizer, is_wanted: bool | None) -> int | None:
    """By default a document starts as a prompt does, so that a model has seen that start."""
    start = template_start(core.config)
    if is_wanted is None:
        return None if start is None else _marker_id(core, "bos", start)
    if not checked_flag(is_wanted, "bos"):
        return None
    return _marker_id(core, "bos", core.config.bos or start)


def _end_id(core: Tokenizer, is_wanted: bool, chosen: str | None) -> int | None:
    if not isinstance(chosen, str | None):
        raise TypeError(f"end_token must be the text of a special token, not {chosen!r:.60}")
    if not checked_flag(is_wanted, "eos"):
        if chosen is not None:
            raise ValueError("--end-token cannot go with --no-eos (end_token and eos=False)")
        return None
    if chosen is None:
        chosen = engine_of(core).definition.settings.get(DOCUMENT_END) or core.config.eos
    if chosen is not None and chosen not in core.config.special_tokens:
        raise ValueError(
            f"documents cannot end with {brief(chosen)}, which is no special token of this "
            "tokenizer. Name one that `hf-trie inspect` lists with --end-token (end_token in "
            "Python), or add it with `hf-trie convert --end-token TEXT`."
        )
    return _marker_id(core, "eos", chosen)


def _marker_id(core: Tokenizer, role: str, text: str | None) -> int:
    if text is None:
        raise ValueError(
            f"the tokenizer has no {role.upper()} token. Give it one with `hf-trie convert "
            f"--{role} TEXT` or Config({role}=...), or do without: --no-{role} or {role}=False."
        )
    return engine_of(core).added_ids[text]
