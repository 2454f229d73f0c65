"""Implements the methods of `TrieTokenizer` that convert between ids, token names and text."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any, SupportsIndex

import numpy as np
import tokenizers
from transformers import PreTrainedTokenizerBase

from ..core.engine import as_row, is_one_id
from ..support.text import utf8
from .base import TrieBase
from .state import State


class TrieLookups(TrieBase):
    """Adds the vocabulary, the `convert_*` methods and decoding to `TrieBase`."""

    def __len__(self) -> int:
        return self._trie_state.size

    @property
    def vocab_size(self) -> int:
        """The number of ids, without those that `add_tokens` appended. Size embeddings by `len`."""
        return self._trie_state.size_without_added

    def get_vocab(self) -> dict[str, int]:
        return {name: id_ for id_, name in enumerate(self._trie_state.names) if name is not None}

    @property
    def vocab(self) -> dict[str, int]:
        return self.get_vocab()

    def get_added_vocab(self) -> dict[str, int]:
        return {text: id_ for id_, (text, _) in self._trie_state.added_tokens.items()}

    added_tokens_encoder = property(get_added_vocab)

    @property  # type: ignore[misc]
    def added_tokens_decoder(self) -> dict[int, tokenizers.AddedToken]:
        added = self._trie_state.added_tokens.items()
        return {id_: tokenizers.AddedToken(text, **flags) for id_, (text, flags) in added}

    def convert_tokens_to_ids(self, tokens: Any) -> Any:
        state = self._trie_state
        if tokens is None:
            return None
        if isinstance(tokens, str):
            # Try the added tokens first, because `state.ids` builds a table of all names.
            id_ = state.added_ids.get(tokens)
            if id_ is None and (id_ := state.ids.get(tokens)) is None:
                return state.id_of(tokens)
            return id_
        tokens = list(tokens)
        ids = list(map(state.ids.get, tokens))
        return list(map(state.id_of, tokens)) if None in ids else ids

    def convert_ids_to_tokens(self, ids: Any, skip_special_tokens: bool = False) -> Any:
        """Returns the name of one id or of each id, with None for an id outside the vocabulary."""
        state = self._trie_state
        names = state.names
        if type(ids) is int:
            return names[ids] if 0 <= ids < len(names) else None
        if is_one_id(ids):
            return names[int(ids)] if 0 <= ids < len(names) else None
        added = state.engine.definition.vocabulary.added
        return [
            names[id_] if 0 <= id_ < len(names) else None
            for id_ in map(int, ids.tolist() if hasattr(ids, "tolist") else ids)
            if not (skip_special_tokens and id_ in added and added[id_].special)
        ]

    def _name_for_stop_strings(self, id_: int) -> Any:
        """Returns the name of an id as a `_ProbeName`, for transformers' `_convert_id_to_token`."""
        name = self.convert_ids_to_tokens(id_)
        return name and _ProbeName(name)

    def convert_tokens_to_string(self, tokens: Iterable[str]) -> str:
        """Joins token names into the text that they stand for.

        A string that names no token is kept as text, because pipelines pass decoded words back in.
        """
        state, names = self._trie_state, list(tokens)
        ids: Any = list(map(state.ids.get, names))
        if None not in ids and (not names or type(names[0]) is str):
            return state.decode(ids, False)

        engine, parts = state.engine, list[bytes]()
        for are_known, run in itertools.groupby(filter(None, names), state.ids.__contains__):
            if are_known:
                parts.append(
                    engine.decode([state.ids[name] for name in run], starts_text=not parts)
                )
            elif engine.definition.config.wordpiece:
                parts.append((b" " if parts else b"") + utf8(" ".join(run)))
            else:
                parts.append(utf8("".join(run)))
        data = b"".join(parts)
        # Only `StopStringCriteria` passes this mixture of types. `_ProbeName` explains it.
        if len(names) > 1 and isinstance(names[0], _ProbeName) and type(names[-1]) is str:
            return _TextWithBytes(data.decode("utf-8", "surrogateescape"))
        return data.decode("utf-8", "replace")

    def decode(self, token_ids: Any, skip_special_tokens: bool = False, **kwargs: Any) -> Any:
        """Returns the text of one row of ids, or a list of texts for a batch of rows.

        Ids that are not in the vocabulary, such as -100, are skipped.
        """
        if not isinstance(token_ids, (int, list)) and isinstance(token_ids, Mapping):
            token_ids = token_ids["input_ids"]
        if self._has_hooks:
            return PreTrainedTokenizerBase.decode(self, token_ids, skip_special_tokens, **kwargs)
        if type(token_ids) is not int and _is_batch(token_ids):
            return self.batch_decode(token_ids, skip_special_tokens, **kwargs)
        return self._decode_row(self._trie_state, token_ids, skip_special_tokens, **kwargs)

    def batch_decode(
        self,
        sequences: Any,
        skip_special_tokens: bool = False,
        clean_up_tokenization_spaces: bool | None = None,
        **kwargs: Any,
    ) -> list[str]:
        rows = sequences if _is_batch(sequences) or len(sequences) == 0 else [sequences]
        if hasattr(rows, "detach"):
            rows = rows.detach().cpu().numpy()
        clean_up, state = clean_up_tokenization_spaces, self._trie_state
        if self._has_hooks:
            kwargs.update(
                skip_special_tokens=skip_special_tokens, clean_up_tokenization_spaces=clean_up
            )
            return [self.decode(row, **kwargs) for row in rows]
        return [self._decode_row(state, row, skip_special_tokens, clean_up) for row in rows]

    def _decode_row(
        self,
        state: State,
        token_ids: Any,
        skip_special_tokens: bool = False,
        clean_up_tokenization_spaces: bool | None = None,
        **unused: Any,
    ) -> str:
        if type(token_ids) is not list:
            token_ids = [token_ids] if is_one_id(token_ids) else as_row(token_ids)
        text = state.decode(token_ids, bool(skip_special_tokens))
        if clean_up_tokenization_spaces is None:
            clean_up_tokenization_spaces = self.clean_up_tokenization_spaces
        return self.clean_up_tokenization(text) if clean_up_tokenization_spaces else text


def _is_batch(ids: Any) -> bool:
    """Returns whether `ids` holds several rows, as opposed to one row or one id."""
    if isinstance(ids, (list, tuple)):
        first = ids[0] if ids else 0
        return type(first) is not int and (
            isinstance(first, (list, tuple)) or getattr(first, "ndim", 0) > 0
        )
    if getattr(ids, "ndim", 0) > 1:
        return True
    # NumPy holds rows of unequal length as a one-dimensional array of objects.
    return isinstance(ids, np.ndarray) and ids.dtype.kind == "O" and _is_batch(list(ids))


class _ProbeName(str):
    """Marks a token name that came from `_convert_id_to_token`.

    `StopStringCriteria` passes such names followed by a plain `str`. `convert_tokens_to_string`
    detects that, and keeps invalid bytes instead of writing U+FFFD.
    """

    __slots__ = ()


class _TextWithBytes(str):
    """A string that holds invalid bytes as surrogates, and restores them when it is encoded.

    `StopStringCriteria` finds a piece's bytes by slicing its decoded text and encoding the slice.
    If the piece is only part of a character, decoding it to U+FFFD would lose those bytes.
    """

    __slots__ = ()

    def __getitem__(self, key: SupportsIndex | slice) -> str:
        return _TextWithBytes(super().__getitem__(key))

    def encode(self, encoding: str = "utf-8", errors: str = "surrogateescape") -> bytes:
        return super().encode(encoding, errors)
