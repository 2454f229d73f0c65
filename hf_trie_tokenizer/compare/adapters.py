"""Wraps the tokenizers of four libraries in one interface, so that one code path measures all."""

import base64
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Protocol, Self

import numpy as np
import sentencepiece
import tokenizers
from numpy.typing import NDArray

from ..core.config import id_rules
from ..core.engine import Engine
from ..core.names import escape_bytes
from ..core.plan import Recognize
from ..formats import trie_vocab
from ..formats.byte_level import from_byte_level
from ..tokenizer import Tokenizer, engine_of

Integers = NDArray[np.int64]

SENTENCEPIECE_VERSION = tuple(map(int, re.findall("[0-9]+", sentencepiece.__version__)))
# sentencepiece 0.2.2 added the `return_type` argument, which gives offsets or arrays, and removed
# the older way to get offsets.
_HAS_RETURN_TYPE = SENTENCEPIECE_VERSION >= (0, 2, 2)


@dataclass(frozen=True)
class Tokens:
    """Holds the ids of one text, and the span of the text that each token came from.

    Token `i` covers `text[starts[i]:ends[i]]`. Spans overlap where several tokens each hold some
    bytes of one code point. A token that stands for no text has an empty span.
    """

    ids: Integers
    starts: Integers
    ends: Integers

    @classmethod
    def from_spans(cls, ids: Any, spans: Any) -> Self:
        pairs = np.array(spans, np.int64).reshape(-1, 2)
        return cls(np.array(ids, np.int64), pairs[:, 0], pairs[:, 1])


class Adapter(Protocol):
    """Defines what a comparison needs from a tokenizer, whichever library runs it.

    Every adapter treats text that spells a special token as ordinary text, and applies no template,
    padding or truncation. All adapters therefore count tokens for the same input.
    """

    distribution: ClassVar[str]  # This is the name under which pip installs the library.

    @classmethod
    def load(cls, saved: bytes) -> Self:
        """Rebuilds an adapter from the bytes that `save` returned."""

    def save(self) -> bytes:
        """Serializes the tokenizer."""

    @property
    def size(self) -> int:
        """Returns the highest id plus one."""

    @property
    def unknown_id(self) -> int | None:
        """Returns the id of the unknown token, or None if the tokenizer has no such token."""

    def ordinary_ids(self) -> list[int]:
        """Lists the ids that stand for text, which leaves out gaps and special tokens."""

    def piece(self, id_: int) -> str:
        """Returns the name under which a report shows the token."""

    def encode_with_offsets(self, texts: list[str]) -> list[Tokens]:
        """Returns the ids of each text, with their offsets in code points."""

    def encode(self, texts: list[str]) -> Any:
        """Encodes the texts with the library's fastest call, which is the one that is timed.

        The result has one row for each text, in the library's own type, so that the time includes
        no conversion. `encode_to_lists` converts the rows.
        """

    def decode(self, rows: Sequence[list[int]]) -> list[str]:
        """Decodes each list of ids to a text."""


def encode_to_lists(adapter: Adapter, texts: list[str]) -> list[list[int]]:
    """Returns the ids of each text as a plain list, whichever type the library returns."""
    rows = adapter.encode(texts)
    return [row.ids if hasattr(row, "ids") else np.asarray(row).tolist() for row in rows]


class TrieAdapter:
    """Adapts this package's own `Tokenizer`."""

    distribution: ClassVar[str] = "hf-trie-tokenizer"

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer, self.size = tokenizer, len(tokenizer)
        self.unknown_id = engine_of(tokenizer).find(id_rules(tokenizer.config)["unk"])

    @classmethod
    def load(cls, saved: bytes) -> Self:
        return cls(Tokenizer(Engine(trie_vocab.loads(saved, "a trie tokenizer"))))

    def save(self) -> bytes:
        return trie_vocab.dumps(engine_of(self.tokenizer).definition)

    def ordinary_ids(self) -> list[int]:
        vocabulary = engine_of(self.tokenizer).definition.vocabulary
        pieces = {id_ for id_, piece in enumerate(vocabulary.pieces) if piece is not None}
        added = {id_ for id_, token in vocabulary.added.items() if not token.special}
        return sorted((pieces - vocabulary.decode_only) | added)

    def piece(self, id_: int) -> str:
        return self.tokenizer.piece(id_)

    def encode_with_offsets(self, texts: list[str]) -> list[Tokens]:
        encode = engine_of(self.tokenizer).encode_arrays
        results = (encode((text,), Recognize.ORDINARY, offsets=True) for text in texts)
        return [Tokens.from_spans(ids, spans) for ids, _, spans in results]

    def encode(self, texts: list[str]) -> Any:
        return self.tokenizer.tokenize_batch(texts, threads=1)

    def decode(self, rows: Sequence[list[int]]) -> list[str]:
        return list(map(self.tokenizer.detokenize, rows))


class TokenizersAdapter:
    """Adapts a `tokenizers.Tokenizer`, and turns off its truncation, padding and dropout in place.

    That library has no argument for the number of threads, so `costs.py` limits it to one through
    environment variables.
    """

    distribution: ClassVar[str] = "tokenizers"

    def __init__(self, tokenizer: tokenizers.Tokenizer) -> None:
        self._tokenizer = tokenizer
        tokenizer.no_truncation()
        tokenizer.no_padding()
        # A post-processor may trim offsets, even when it adds no tokens.
        tokenizer.post_processor = None
        tokenizer.encode_special_tokens = True
        if getattr(tokenizer.model, "dropout", None):
            tokenizer.model.dropout = None

    @classmethod
    def load(cls, saved: bytes) -> Self:
        return cls(tokenizers.Tokenizer.from_str(saved.decode()))

    def save(self) -> bytes:
        return str(self._tokenizer.to_str()).encode()

    @cached_property
    def size(self) -> int:
        return int(max(self._tokenizer.get_vocab().values(), default=-1)) + 1

    @cached_property
    def unknown_id(self) -> int | None:
        model = self._tokenizer.model
        if isinstance(model, tokenizers.models.Unigram):
            found = json.loads(self.save())["model"]["unk_id"]
        else:
            found = self._tokenizer.token_to_id(model.unk_token) if model.unk_token else None
        return None if found is None else int(found)

    def ordinary_ids(self) -> list[int]:
        added = self._tokenizer.get_added_tokens_decoder()
        special = {id_ for id_, token in added.items() if token.special}
        return sorted(set(self._tokenizer.get_vocab().values()) - special)

    def piece(self, id_: int) -> str:
        name = str(self._tokenizer.id_to_token(id_))
        data = from_byte_level(name) if self._is_byte_level else None
        return name if data is None else escape_bytes(data)

    def encode_with_offsets(self, texts: list[str]) -> list[Tokens]:
        encodings = self._tokenizer.encode_batch(texts, add_special_tokens=False)
        encoded = [Tokens.from_spans(encoding.ids, encoding.offsets) for encoding in encodings]
        # When the library inserts a space before a word, it gives that token the offsets of the
        # word's first character. The span is emptied here, or the character would count as split.
        spaces = [self._tokenizer.token_to_id(name) for name in "▁Ġ"]
        for tokens in encoded:
            is_space = np.isin(tokens.ids[:-1], [id_ for id_ in spaces if id_ is not None])
            inserted = np.flatnonzero(is_space & (tokens.starts[:-1] == tokens.starts[1:]))
            tokens.ends[inserted] = tokens.starts[inserted]
        return encoded

    def encode(self, texts: list[str]) -> Any:
        return self._tokenizer.encode_batch_fast(texts, add_special_tokens=False)

    def decode(self, rows: Sequence[list[int]]) -> list[str]:
        return list(self._tokenizer.decode_batch(rows, skip_special_tokens=False))

    @cached_property
    def _is_byte_level(self) -> bool:
        return "ByteLevel" in f"{self._tokenizer.pre_tokenizer} {self._tokenizer.decoder}"


class SentencePieceAdapter:
    """Adapts a `sentencepiece.SentencePieceProcessor`."""

    distribution: ClassVar[str] = "sentencepiece"

    def __init__(self, processor: sentencepiece.SentencePieceProcessor) -> None:
        self._processor: Any = processor
        self.size = len(self._processor)
        self.unknown_id = id_ if (id_ := int(self._processor.unk_id())) >= 0 else None

    @classmethod
    def load(cls, saved: bytes) -> Self:
        return cls(sentencepiece.SentencePieceProcessor(model_proto=saved))

    def save(self) -> bytes:
        return bytes(self._processor.serialized_model_proto())

    def ordinary_ids(self) -> list[int]:
        kinds = (self._processor.is_control, self._processor.is_unknown, self._processor.is_unused)
        return [id_ for id_ in range(self.size) if not any(is_kind(id_) for is_kind in kinds)]

    def piece(self, id_: int) -> str:
        # sentencepiece 0.2.1 refuses NumPy's integers.
        return str(self._processor.id_to_piece(int(id_)))

    def encode_with_offsets(self, texts: list[str]) -> list[Tokens]:
        if _HAS_RETURN_TYPE:
            results = self._processor.encode(texts, return_type="offset_mapping")
            encoded = [Tokens.from_spans(result["ids"], result["offsets"]) for result in results]
        else:
            results = self._processor.encode(texts, out_type="immutable_proto")
            rows = (list(result.pieces) for result in results)
            encoded = [
                Tokens.from_spans(
                    [each.id for each in row], [(each.begin, each.end) for each in row]
                )
                for row in rows
            ]
        # When a character falls back to bytes, the library gives its span to the last byte token,
        # and empty spans to the others. Those are widened here to cover the character too.
        for tokens in encoded:
            empty = np.flatnonzero(tokens.starts == tokens.ends)
            is_byte = self._processor.is_byte(tokens.ids[empty].tolist())
            tokens.ends[empty] += np.array(is_byte, np.int64)
        return encoded

    def encode(self, texts: list[str]) -> Any:
        if _HAS_RETURN_TYPE:
            return self._processor.encode(texts, return_type="numpy", num_threads=1)
        return self._processor.encode(texts, num_threads=1)

    def decode(self, rows: Sequence[list[int]]) -> list[str]:
        return list(self._processor.decode(list(rows), num_threads=1))


class TiktokenAdapter:
    """Adapts tiktoken, given the rank of each piece and the regex that splits text into words."""

    distribution: ClassVar[str] = "tiktoken"
    unknown_id: int | None = None

    def __init__(self, ranks: dict[bytes, int], split: str) -> None:
        import tiktoken

        self._ranks, self._split = ranks, split
        self._encoding = tiktoken.Encoding(
            "compared", pat_str=split, mergeable_ranks=ranks, special_tokens={}
        )
        self.size = self._encoding.n_vocab

    @classmethod
    def load(cls, saved: bytes) -> Self:
        split, *lines = saved.splitlines()
        ranks = {base64.b64decode(piece): int(rank) for piece, rank in map(bytes.split, lines)}
        return cls(ranks, split.decode())

    def save(self) -> bytes:
        lines = (b"%b %d" % (base64.b64encode(piece), rank) for piece, rank in self._ranks.items())
        return b"\n".join([self._split.encode(), *lines])

    def ordinary_ids(self) -> list[int]:
        return list(self._ranks.values())

    def piece(self, id_: int) -> str:
        return escape_bytes(self._encoding.decode_single_token_bytes(id_))

    def encode_with_offsets(self, texts: list[str]) -> list[Tokens]:
        return list(map(self._encode_one_with_offsets, texts))

    def encode(self, texts: list[str]) -> Any:
        return [self._encoding.encode_to_numpy(text, disallowed_special=()) for text in texts]

    def decode(self, rows: Sequence[list[int]]) -> list[str]:
        return list(map(self._encoding.decode, rows))

    def _encode_one_with_offsets(self, text: str) -> Tokens:
        """Derives offsets from the byte lengths of the tokens, since encoding returns only ids."""
        ids = self._encoding.encode_ordinary(text)
        lengths = np.array(list(map(len, self._encoding.decode_tokens_bytes(ids))), np.int64)
        ends = np.cumsum(lengths)
        # This maps each byte offset to the index of its code point. Every UTF-8 byte that is not of
        # the form 0b10xxxxxx starts a new code point.
        code_point_at = np.cumsum(np.frombuffer(text.encode(), np.uint8) & 0xC0 != 0x80) - 1
        return Tokens(
            np.array(ids, np.int64), code_point_at[ends - lengths], code_point_at[ends - 1] + 1
        )
