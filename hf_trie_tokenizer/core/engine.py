"""A definition, compiled for one backend: the interface through which the package tokenizes."""

import copy
import functools
import numbers
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from . import plan
from .backend import (
    Backend,
    Bytes,
    Handle,
    Ids,
    PadTo,
    Positions,
    SupportsCount,
    SupportsDecode,
    SupportsEncode,
    SupportsNormalize,
    SupportsPairs,
    Texts,
    default_backend,
)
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
from .vocabulary import MAX_PIECE_BYTES, AddedToken, brief

PART_SIZE = 32_768  # Units of text that go through all stages together, and so stay in cache.
Built = TypeVar("Built")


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
    """

    def __init__(
        self, definition: Definition, *, backend: Backend | None = None, part_size: int = PART_SIZE
    ) -> None:
        self.definition = definition
        self._backend, self._part_size = backend or default_backend(), part_size
        self._kept: dict[str, tuple[object, Any]] = {}
        self.compile()

    def derive(self, definition: Definition) -> "Engine":
        """The engine of another definition, sharing each table that would come out the same.

        It builds the others on first use, or in `compile`, and may only then find a fault.
        """
        old = self.definition
        if definition.version == old.version and definition == old:
            return self
        engine = copy.copy(self)
        engine.definition = definition
        if _decides_ids(definition) != _decides_ids(old):
            for table in ("added_ids", "matchable", "names", "_normalizer", "_encoder", "_decoder"):
                vars(engine).pop(table, None)
        return engine

    def compile(self) -> None:
        _ = self._encoder, self._decoder

    @functools.cached_property
    def added_ids(self) -> dict[str, int]:
        """The id of each added token, by its text."""
        return self.definition.vocabulary.added_ids()

    @functools.cached_property
    def matchable(self) -> plan.Keys:
        """By id, the piece that ordinary text can produce, or None."""
        return plan.matchable_pieces(self.definition.vocabulary, self.definition.config)

    @functools.cached_property
    def _normalizer(self) -> SupportsNormalize:
        config = self.definition.config
        inputs = config.normalization, config.lowercase
        return self._reused("normalizer", inputs, lambda: _normalizer(self._backend, config))

    @functools.cached_property
    def _encoder(self) -> SupportsEncode:
        backend, config, pieces = self._backend, self.definition.config, self.matchable
        trie, wordpiece = self._reused(
            "trie", (pieces, config.wordpiece), lambda: _tries(backend, pieces, config)
        )
        tokens = self.definition.vocabulary.added.values()
        has_flags = any(t.single_word or t.lstrip or t.rstrip for t in tokens)
        return backend.Encoder(
            trie=trie,
            wordpiece=wordpiece,
            raw_tokens=self._added_tokens(normalized=False),
            normalized_tokens=self._added_tokens(normalized=True),
            classes=_char_classes(backend, "word-characters") if has_flags else None,
            normalizer=self._normalizer,
            prefix_space=config.add_prefix_space,
            unknown=self.added_ids[config.unk or ""] if config.fallback == "unk" else None,
            part_size=self._part_size,
        )

    @functools.cached_property
    def _decoder(self) -> SupportsDecode:
        vocabulary, config = self.definition.vocabulary, self.definition.config
        special_ids = [id_ for id_, token in vocabulary.added.items() if token.special]
        return self._backend.Decoder(plan.surfaces(vocabulary, config), special_ids)

    def _reused(self, name: str, inputs: object, build: Callable[[], Built]) -> Built:
        """A table that an earlier engine built from the same inputs, or else a new one."""
        if name not in self._kept or self._kept[name][0] != inputs:
            self._kept = self._kept | {name: (inputs, build())}
        table: Built = self._kept[name][1]
        return table

    def _added_tokens(self, *, normalized: bool) -> list[plan.TokenFields]:
        return [
            plan.TokenFields(
                text, id_, token.special, token.single_word, token.lstrip, token.rstrip
            )
            for id_, token in sorted(self.definition.vocabulary.added.items())
            if token.normalized == normalized and (text := self.matched_text(token))
        ]

    def matched_text(self, token: AddedToken) -> bytes:
        """What is searched for. This is all that can fail when a token is added."""
        text = self.normalize(token.text.encode()) if token.normalized else token.text.encode()
        if len(text) > MAX_PIECE_BYTES:
            raise ValueError(f"the added token {brief(token.text)} is too long once normalized")
        return text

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

    def row_format(
        self, columns: list[plan.OutputColumn], pads_left: bool, wants_arrays: bool
    ) -> Handle:
        return self._backend.RowFormat(columns, pads_left, wants_arrays)

    def encode_columns(
        self,
        texts: Texts,
        recognize: int,
        threads: int,
        limit: int | None,
        format: Handle,
        pad_to: PadTo,
    ) -> tuple[list[Any], int]:
        """The columns of a `row_format`, and the longest row's length. Ragged rows stay lists."""
        return self._encoder.columns(texts, recognize, threads, limit, format, pad_to)

    def encode_documents(
        self,
        texts: Texts,
        recognize: int,
        threads: int,
        before: list[int],
        after: list[int],
        bits: int,
    ) -> tuple[bytes, Positions]:
        """As a shard stores them, and their lengths. A text that has no tokens is left out."""
        return self._encoder.documents(texts, recognize, threads, before, after, bits == 32)

    def count(self, texts: Texts, recognize: int, threads: int = 1) -> int:
        return self._encoder.count(texts, recognize, threads)

    def unit_counter(self, cuts: SupportsPairs, joined: Bytes, threads: int) -> SupportsCount:
        """Makes a counter for the trainer, which reads texts as they reach this engine's trie."""
        return self._backend.UnitCounter(self._encoder, cuts, joined, threads)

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
        config = self.definition.config
        if (config.add_prefix_space or config.wordpiece) and starts_text and first_id is not None:
            return plan.fix_start(data, first_id, self.definition.vocabulary, config)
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


def _decides_ids(definition: Definition) -> tuple[object, ...]:
    """The size comes first, since it tells most vocabularies apart at once."""
    return len(definition.vocabulary), definition.vocabulary, id_rules(definition.config)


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
