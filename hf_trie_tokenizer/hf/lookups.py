"""The part of `TrieTokenizer` that goes between ids, the names of tokens, and their text."""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Any, SupportsIndex

import tokenizers

from ..core.config import Config
from ..core.engine import is_one_id
from ..formats.byte_level import from_byte_level
from ..support.text import utf8
from .calls import TrieCalls


class TrieLookups(TrieCalls):
    def __len__(self) -> int:
        return len(self._core)

    @property
    def vocab_size(self) -> int:
        """Every id but those that `add_tokens` appended. Size embeddings with `len`."""
        definition = self._engine.definition
        size = len(definition.vocabulary)
        first_size = definition.ancestors[0].size if definition.ancestors else size
        while size > first_size and definition.vocabulary.pieces[size - 1] is None:
            size -= 1
        return size

    def get_vocab(self) -> dict[str, int]:
        return {name: id_ for id_, name in enumerate(self._engine.names.names) if name is not None}

    vocab = property(get_vocab)

    def get_added_vocab(self) -> dict[str, int]:
        return dict(sorted(self._engine.added_ids.items(), key=lambda item: item[1]))

    added_tokens_encoder = property(get_added_vocab)

    @property  # type: ignore[misc]
    def added_tokens_decoder(self) -> dict[int, tokenizers.AddedToken]:
        added = sorted(self._engine.definition.vocabulary.added.items())
        return {id_: tokenizers.AddedToken(token.text, **token.flags()) for id_, token in added}

    def _convert_token_to_id_with_added_voc(self, token: str | None) -> Any:
        engine = self._engine
        if (id_ := engine.find(token)) is not None or token is None:
            return id_
        ids = map(engine.names.by_bytes.get, _meanings(token, engine.definition.config))
        return next((id_ for id_ in ids if id_ is not None), engine.find(self.unk_token))

    _convert_token_to_id = _convert_token_to_id_with_added_voc

    def convert_ids_to_tokens(self, ids: Any, skip_special_tokens: bool = False) -> Any:
        """None for an id that is not in the vocabulary."""
        if is_one_id(ids):
            return self.convert_ids_to_tokens([ids])[0]
        engine = self._engine
        names, added = engine.names.names, engine.definition.vocabulary.added
        return [
            names[id_] if 0 <= id_ < len(names) else None
            for id_ in map(int, ids.tolist() if hasattr(ids, "tolist") else ids)
            if not (skip_special_tokens and id_ in added and added[id_].special)
        ]

    def _convert_id_to_token(self, index: int) -> Any:
        name = self.convert_ids_to_tokens(index)
        return name and _ProbeName(name)

    def convert_tokens_to_string(self, tokens: Iterable[str]) -> str:
        """A string that names no token is taken as text: pipelines pass decoded words back."""
        engine, parts = self._engine, list[bytes]()
        tokens = list(tokens)
        ids = engine.names.ids
        for are_names, run in itertools.groupby(filter(None, tokens), ids.__contains__):
            if are_names:
                parts.append(engine.decode([ids[name] for name in run], starts_text=not parts))
            elif engine.definition.config.wordpiece:
                parts.append(b" " * bool(parts) + utf8(" ".join(run)))
            else:
                parts.append(utf8("".join(run)))
        data = b"".join(parts)
        if len(tokens) > 1 and isinstance(tokens[0], _ProbeName) and type(tokens[-1]) is str:
            return _TextWithBytes(data.decode("utf-8", "surrogateescape"))
        return data.decode("utf-8", "replace")


def _meanings(name: str, config: Config) -> Iterator[bytes]:
    """What a name that is none of ours stands for in the files that vocabularies come from."""
    if "▁" in name:
        yield utf8(name.replace("▁", " "))
    if config.wordpiece:
        return
    if (byte := re.fullmatch("<0x([0-9A-F]{2})>", name)) and config.fallback == "bytes":
        yield bytes.fromhex(byte[1])
    bare = name.removesuffix("</w>")
    word_end = b" " * (bare != name)
    # By itself `é` means that letter, and not the byte 0xE9, unless the pieces are bytes.
    if (len(name) > 1 or name in "ĠĊĉ" or config.match == "byte") and (
        data := from_byte_level(bare)
    ):
        yield data + word_end
    if bare:
        yield utf8(bare) + word_end
    if name.startswith("##") and config.add_prefix_space:
        yield utf8(name[2:])


class _ProbeName(str):
    """Tells that `StopStringCriteria` is asking, which alone puts plain names after such ones."""

    __slots__ = ()


class _TextWithBytes(str):
    """`StopStringCriteria` gets a piece's bytes by slicing and encoding its text.

    U+FFFD would lose those of a piece that is part of a character.
    """

    __slots__ = ()

    def __getitem__(self, key: SupportsIndex | slice) -> str:
        return _TextWithBytes(super().__getitem__(key))

    def encode(self, encoding: str = "utf-8", errors: str = "surrogateescape") -> bytes:
        return super().encode(encoding, errors)
