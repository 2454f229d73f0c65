"""Tokenizes documents into the bytes that shards store, with their start and end tokens."""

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
from ...core.vocabulary import quote
from ...support.errors import checked_flag
from ...tokenizer import Tokenizer, TokenizerLike, as_tokenizer, engine_of, load
from ..formats import id_dtype

UNKNOWN = "unknown tokens"
_STREAM_BYTES = 2**18


@dataclass(frozen=True)
class DocumentEncoder:
    """Holds all the settings that decide a document's stored ids.

    `bos` and `eos` are the ids to put before and after each document, or None. The number of
    `threads` does not affect the ids.
    """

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
        """Validates the options of `shard` that concern ids, and resolves their defaults."""
        core = load() if tokenizer is None else as_tokenizer(tokenizer)
        needed = 16 if len(core) <= 2**16 else 32
        if bits not in (None, 16, 32):
            raise ValueError(f"bits must be 16 or 32, not {bits!r}")
        if (bits or needed) < needed:
            raise ValueError(f"the highest id, {len(core) - 1:,}, does not fit in 16 bits: use 32")
        start_id, end_id = _start_id(core, bos), _end_id(core, eos, end_token)
        allow_special = checked_flag(allow_special, "allow_special")
        return cls(core, start_id, end_id, int(bits or needed), allow_special)

    @property
    def dtype(self) -> np.dtype[Any]:
        return id_dtype(self.bits)

    @property
    def _recognize(self) -> Recognize:
        return Recognize.ALL if self.allow_special else Recognize.ORDINARY

    def encode_batch(self, texts: Texts, changed: Counter[str]) -> tuple[bytes, NDArray[np.int64]]:
        """Returns the ids of whole documents end to end, and each document's length in tokens.

        A document whose text gives no tokens is left out. Unknown tokens are counted in `changed`.
        """
        before, after = ([] if id_ is None else [id_] for id_ in (self.bos, self.eos))
        ids, lengths = engine_of(self.tokenizer).encode_documents(
            texts, self._recognize, self.threads, before, after, self.bits
        )
        self._count_unknown(np.frombuffer(ids, self.dtype), len(lengths), changed)
        return ids, lengths

    def encode_stream(self, parts: Iterable[str], changed: Counter[str]) -> Iterator[bytes]:
        """Yields the ids of one long document that comes in `parts`, in bounded memory.

        The bytes are the same as `encode_batch` would give for the joined text.
        """
        has_begun = False
        for ids in filter(len, self._stream_ids(parts)):
            self._count_unknown(ids, 0, changed)
            yield b"" if has_begun else self._marker_bytes(self.bos)
            yield ids.astype(self.dtype).tobytes()
            has_begun = True
        yield self._marker_bytes(self.eos) if has_begun else b""

    def _stream_ids(self, parts: Iterable[str]) -> Iterator[NDArray[np.int32]]:
        """Feeds the parts to a streaming encoder in chunks, and yields the ids that are final."""
        stream = ArrayStream(engine_of(self.tokenizer), self._recognize, self.threads)
        buffer = bytearray()
        for part in parts:
            for at in range(0, len(part), _STREAM_BYTES):
                buffer += part[at : at + _STREAM_BYTES].encode()
                if len(buffer) >= _STREAM_BYTES:
                    yield stream.feed(bytes(buffer))
                    buffer.clear()
        yield stream.feed(bytes(buffer))
        yield stream.finish()

    def _count_unknown(self, ids: NDArray[Any], documents: int, changed: Counter[str]) -> None:
        """Adds the number of unknown tokens in `ids` to `changed`.

        `ids` includes the start and end tokens of `documents` documents. Those are not counted,
        even if one of them is also the unknown token.
        """
        if (config := self.tokenizer.config).fallback == "unk":
            unknown = engine_of(self.tokenizer).added_ids[config.unk or ""]
            markers = documents * (self.bos, self.eos).count(unknown)
            if count := int(np.count_nonzero(ids == unknown)) - markers:
                changed[UNKNOWN] += count

    def _marker_bytes(self, id_: int | None) -> bytes:
        """Returns the stored bytes of a start or end id, or no bytes for None."""
        return b"" if id_ is None else id_.to_bytes(self.bits // 8, "little")


def _start_id(core: Tokenizer, is_wanted: bool | None) -> int | None:
    """Returns the id that starts each document, or None.

    By default a document starts with the same token as a prompt, so that the model is trained on
    the start that it will be given.
    """
    start = template_start(core.config)
    if is_wanted is None:
        return None if start is None else _marker_id(core, "bos", start)
    if not checked_flag(is_wanted, "bos"):
        return None
    return _marker_id(core, "bos", core.config.bos or start)


def _end_id(core: Tokenizer, is_wanted: bool, chosen: str | None) -> int | None:
    """Returns the id that ends each document, or None.

    The token is `chosen` if that is given, or else the tokenizer's `document_end_token`, or else
    its `eos`.
    """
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
            f"documents cannot end with {quote(chosen)}, which is no special token of this "
            "tokenizer. Name one that `hf-trie inspect` lists with --end-token (end_token in "
            "Python), or add it with `hf-trie convert --end-token TEXT`."
        )
    return _marker_id(core, "eos", chosen)


def _marker_id(core: Tokenizer, role: str, text: str | None) -> int:
    """Returns the id of the token `text`, and raises a `ValueError` if the role has no token."""
    if text is None:
        raise ValueError(
            f"the tokenizer has no {role.upper()} token. Give it one with `hf-trie convert "
            f"--{role} TEXT` or Config({role}=...), or do without: --no-{role} or {role}=False."
        )
    return engine_of(core).added_ids[text]
