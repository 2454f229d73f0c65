"""A definition, compiled for one backend: the interface through which the package tokenizes."""

import copy
import functools
import numbers
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from . import plan
from .backend import Backend, Handle, Ids, Positions, SupportsNormalize, Texts, default_backend
from .config import (
    UNICODE_FORMS,
    Config,
    SentencePieceNormalization,
    bert_options,
    id_rules,
    word_rule,
)
from .definition import Definition
from .names import Names
from .unicode import char_ranges, is_bert, rules
from .vocabulary import MAX_PIECE_BYTES, brief

PART_SIZE = 32_768  # Units of text that go through all stages together, and so stay in cache.


class Encoded(NamedTuple):
    ids: Ids  # Of all texts, end to end.
    bounds: Positions  # Where the ids of each text start, and where the last end.
    offsets: Any  # If asked for, each token's start and end in its text. Otherwise None.


class Engine:
    """Immutable. It does not check its arguments: `Tokenizer` does that for users.

    `recognize` is a `plan.Recognize`, and `limit` the most ids to give for each text.
    `starts_text` and `ends_text` are false for a part from the middle of a text.

    Attributes:
        definition: The only copy of the vocabulary, the config and the settings.
        added_ids: The id of each added token, by its text.
        matchable: By id, the piece that ordinary text can produce, or None.
    """

    def __init__(
        self, definition: Definition, *, backend: Backend | None = None, part_size: int = PART_SIZE
    ) -> None:
        self.definition = definition
        self._backend, self._part_size = backend or default_backend(), part_size
        self._built_from: dict[str, object] = {}
        self._compile()

    def derive(self, definition: Definition) -> "Engine":
        """The engine of another definition, sharing each table that would come out the same."""
        if definition == self.definition:
            return self
        engine = copy.copy(self)
        engine.definition = definition
        Engine._compile(engine)
        return engine

    def _compile(self) -> None:
        backend, vocabulary = self._backend, self.definition.vocabulary
        config = self.definition.config
        if not self._is_stale("all", vocabulary, id_rules(config)):
            return
        vars(self).pop("names", None)
        self.added_ids = vocabulary.added_ids()
        self.matchable = plan.matchable_pieces(vocabulary, config)
        if self._is_stale("normalizer", config.normalization, config.lowercase):
            self._normalizer = _normalizer(backend, config)
        if self._is_stale("trie", self.matchable, config.wordpiece):
            self._trie, self._wordpiece = _tries(backend, self.matchable, config)
        has_flags = any(t.single_word or t.lstrip or t.rstrip for t in vocabulary.added.values())
        self._encoder = backend.Encoder(
            trie=self._trie,
            wordpiece=self._wordpiece,
            raw_tokens=self._added_tokens(normalized=False),
            normalized_tokens=self._added_tokens(normalized=True),
            classes=_char_classes(backend, "word-characters") if has_flags else None,
            normalizer=self._normalizer,
            prefix_space=config.add_prefix_space,
            unknown=self.added_ids[config.unk or ""] if config.fallback == "unk" else None,
            part_size=self._part_size,
        )
        special_ids = [id_ for id_, token in vocabulary.added.items() if token.special]
        self._decoder = backend.Decoder(plan.surfaces(vocabulary, config), special_ids)
        self._start_differs = config.add_prefix_space or bool(config.wordpiece)

    def _is_stale(self, table: str, *inputs: object) -> bool:
        """Whether a table was built from other inputs than these, which it is noted to have now."""
        earlier, self._built_from = self._built_from, self._built_from | {table: inputs}
        return earlier.get(table) != inputs

    def _added_tokens(self, *, normalized: bool) -> list[plan.TokenFields]:
        tokens = []
        for id_, token in sorted(self.definition.vocabulary.added.items()):
            if token.normalized != normalized:
                continue
            text = token.text.encode()
            if normalized:
                text = self.normalize(text)
            if len(text) > MAX_PIECE_BYTES:
                raise ValueError(f"the added token {brief(token.text)} is too long once normalized")
            if text:
                flags = (token.special, token.single_word, token.lstrip, token.rstrip)
                tokens.append(plan.TokenFields(text, id_, *flags))
        return tokens

    @functools.cached_property
    def names(self) -> Names:
        return Names(self.definition.vocabulary, self.matchable)

    def find(self, name: str | None) -> int | None:
        """The id of a name. Added tokens are found without building the table of all names."""
        if name is None:
            return None
        return self.added_ids[name] if name in self.added_ids else self.names.ids.get(name)

    def normalize(self, text: bytes, *, is_whole: bool = False) -> bytes:
        """Only a whole text loses the spaces at its ends, where the normalizer collapses them."""
        return self._normalizer.normalize(text, is_whole)

    def encode_lists(
        self, texts: Texts, recognize: int, threads: int = 1, limit: int | None = None
    ) -> list[list[int]]:
        return self._encoder.lists(texts, recognize, threads, limit)

    def encode_arrays(
        self,
        texts: Texts,
        recognize: int,
        threads: int = 1,
        limit: int | None = None,
        *,
        offsets: bool = False,
        starts_text: bool = True,
        ends_text: bool = True,
    ) -> Encoded:
        options = limit, offsets, starts_text, ends_text
        return Encoded(*self._encoder.arrays(texts, recognize, threads, *options))

    def count(self, texts: Texts, recognize: int, threads: int = 1) -> int:
        return self._encoder.count(texts, recognize, threads)

    def sample(self, text: str | bytes, recognize: int, dropout: float, seed: int) -> list[int]:
        return self._encoder.sample(text, recognize, int(dropout * 2**32), seed % 2**64)

    def next_cut(self, text: bytes, start: int, stop: int, between_tokens: bool) -> int:
        """The first safe cut from `start`, or `stop`. `between_tokens` disregards the pieces."""
        return self._encoder.next_cut(text, start, stop, between_tokens)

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
            data, first_id, unknown_at = self._decoder.decode(row, skip_unknown, skip_special)
        except TypeError as error:
            raise TypeError(f"expected one row of integer ids: {error}") from None
        if unknown_at is not None:
            raise self.unknown_id(row[unknown_at])
        if self._start_differs and starts_text and first_id is not None:
            return plan.fix_start(
                data, first_id, self.definition.vocabulary, self.definition.config
            )
        return data

    def unknown_id(self, id_: int) -> ValueError:
        size = len(self.definition.vocabulary)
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


def _tries(backend: Backend, pieces: plan.Keys, config: Config) -> tuple[Handle, Handle | None]:
    if (rule := word_rule(config)) is None:
        return backend.Trie(pieces), None
    keys, aliases = plan.wordpiece_keys(pieces, rule)
    classes = _char_classes(backend, rule.split)
    return backend.Trie(keys), backend.WordPiece(keys, aliases, classes, rule.max_word_length)


def _normalizer(backend: Backend, config: Config) -> SupportsNormalize:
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
    return backend.Normalizer(rewriters, collapse_spaces)


@functools.cache
def _rules(backend: Backend, make_tables: Any, *options: object) -> Handle:
    return backend.CodePointRules(*make_tables(*options))


@functools.cache
def _char_classes(backend: Backend, split: str) -> Handle:
    return backend.CharClasses(char_ranges(split))
