"""A definition, compiled for one backend."""

import functools
import numbers
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from . import plan
from .backend import default_backend
from .config import UNICODE_FORMS, Config, SentencePieceNormalization, bert_options, word_rule
from .definition import Definition
from .unicode import char_ranges, is_bert, rules
from .vocabulary import MAX_PIECE_BYTES, brief

if TYPE_CHECKING:
    from .._kernel import native

PART_SIZE = 32_768  # Units of text that go through all stages together, and so stay in cache.


class Engine:
    def __init__(
        self,
        definition: Definition,
        *,
        like: "Engine | None" = None,
        backend: Any = None,
        part_size: int = PART_SIZE,
    ) -> None:
        """`like` is the engine of another version, whose tables are reused where they can be."""
        vocabulary, config = self.vocabulary, self.config = definition.vocabulary, definition.config
        backend = backend or (like.backend if like else default_backend())
        self.backend: Any = backend
        self.added_ids = vocabulary.added_ids()
        self.pieces = plan.matchable_pieces(vocabulary, config)
        self.trie: native.Trie
        self.wordpiece: native.WordPiece | None
        self.normalizer: native.Normalizer = (
            like.normalizer if like else _normalizer(backend, config)
        )
        if like and like.pieces == self.pieces:
            self.trie, self.wordpiece = like.trie, like.wordpiece
        elif rule := word_rule(config):
            keys, aliases = plan.wordpiece_keys(self.pieces, rule)
            classes = _char_classes(backend, rule.split)
            self.trie = backend.Trie(keys)
            self.wordpiece = backend.WordPiece(keys, aliases, classes, rule.max_word_length)
        else:
            self.trie, self.wordpiece = backend.Trie(self.pieces), None

        has_flags = any(t.single_word or t.lstrip or t.rstrip for t in vocabulary.added.values())
        self.encoder: native.Encoder = backend.Encoder(
            trie=self.trie,
            wordpiece=self.wordpiece,
            raw_tokens=self._added_tokens(normalized=False),
            normalized_tokens=self._added_tokens(normalized=True),
            classes=_char_classes(backend, "word-characters") if has_flags else None,
            normalizer=self.normalizer,
            prefix_space=config.add_prefix_space,
            unknown=self.added_ids[config.unk or ""] if config.fallback == "unk" else None,
            part_size=part_size,
        )
        special_ids = [id_ for id_, token in vocabulary.added.items() if token.special]
        self.decoder: native.Decoder = backend.Decoder(
            plan.surfaces(vocabulary, config), special_ids
        )
        self._start_differs = config.add_prefix_space or self.wordpiece is not None

    def _added_tokens(self, *, normalized: bool) -> list[plan.TokenFields]:
        tokens = []
        for id_, token in sorted(self.vocabulary.added.items()):
            if token.normalized != normalized:
                continue
            text = token.text.encode()
            if normalized:
                text = self.normalizer.normalize(text, False)
            if len(text) > MAX_PIECE_BYTES:
                raise ValueError(f"the added token {brief(token.text)} is too long once normalized")
            if text:
                flags = (token.special, token.single_word, token.lstrip, token.rstrip)
                tokens.append(plan.TokenFields(text, id_, *flags))
        return tokens

    def decode(
        self,
        ids: Iterable[int],
        *,
        skip_unknown: bool = False,
        skip_special: bool = False,
        starts_text: bool = True,
    ) -> bytes:
        row = ids if type(ids) is list else as_row(ids)
        try:
            data, first_id, unknown_at = self.decoder.decode(row, skip_unknown, skip_special)
        except TypeError as error:
            raise TypeError(f"expected one row of integer ids: {error}") from None
        if unknown_at is not None:
            raise self.unknown_id(row[unknown_at])
        if self._start_differs and starts_text and first_id is not None:
            return plan.fix_start(data, first_id, self.vocabulary, self.config)
        return data

    def unknown_id(self, id_: int) -> ValueError:
        size = len(self.vocabulary)
        where = "a gap in" if 0 <= id_ < size else "outside"
        return ValueError(f"the id {id_} is {where} the vocabulary, whose ids end at {size - 1}")


def is_one_id(ids: Any) -> bool:
    """An int, or an item of an array or a tensor."""
    return isinstance(ids, numbers.Integral) or getattr(ids, "ndim", 1) == 0


def as_row(ids: Any) -> Any:
    """One row of ids as a list, or as an array that the kernel reads in place."""
    if hasattr(ids, "detach"):
        ids = ids.detach().cpu().numpy()
    if not isinstance(ids, np.ndarray):
        if isinstance(ids, str | bytes) or not isinstance(ids, Iterable):
            raise TypeError(f"expected a list or an array of ids, not {type(ids).__name__}")
        return list(ids)
    if ids.ndim != 1:
        raise ValueError(f"expected one row of ids, not an array of shape {ids.shape}")
    if ids.dtype.kind not in "iu" or not np.can_cast(ids.dtype, np.int64):
        return ids.tolist()
    return np.require(ids, np.int32 if np.can_cast(ids.dtype, np.int32) else np.int64, ["C", "A"])


def _normalizer(backend: Any, config: Config) -> "native.Normalizer":
    kind = config.normalization
    rewriters = []
    if is_bert(config):
        rewriters.append(_rules(backend, rules.bert, bert_options(config), config.lowercase))
    elif kind in UNICODE_FORMS:
        rewriters.append(_rules(backend, rules.unicode_form, kind))
    elif isinstance(kind, SentencePieceNormalization) and (blob := kind.character_map):
        size = int.from_bytes(blob[:4], "little")
        units = np.frombuffer(blob[4 : 4 + size], "<u4").tolist()
        rewriters.append(backend.CharacterMap(units, blob[4 + size :]))
    if config.lowercase and not is_bert(config):
        rewriters.append(_rules(backend, rules.lowercasing))
    collapse_spaces = isinstance(kind, SentencePieceNormalization) and kind.collapse_spaces
    normalizer: native.Normalizer = backend.Normalizer(rewriters, collapse_spaces)
    return normalizer


@functools.cache
def _rules(backend: Any, make_tables: Any, *options: object) -> Any:
    return backend.CodePointRules(*make_tables(*options))


@functools.cache
def _char_classes(backend: Any, split: str) -> Any:
    return backend.CharClasses(char_ranges(split))
