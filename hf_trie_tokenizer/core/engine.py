"""Compiles a `Definition` for a backend. All of the package tokenizes through an `Engine`."""

import copy
import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..support.errors import refuse_dataframe
from ..support.threads import thread_count
from . import plan
from .backend import (
    Backend,
    Bytes,
    Handle,
    Ids,
    Positions,
    SupportsCount,
    SupportsDecode,
    SupportsEncode,
    SupportsJoin,
    SupportsNormalize,
    SupportsPairs,
    SupportsWrite,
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
from .unicode import CharClass, char_ranges, is_bert, rules
from .vocabulary import MAX_PIECE_BYTES, AddedToken, quote

# About this many characters or bytes go through all stages together, so they stay in the CPU cache.
PART_SIZE = 32_768
# The kernel reads this many bytes on each side of an offset to decide whether it is a safe cut. So
# a stream cannot judge an offset that is nearer than this to the end of its buffer.
CUT_CONTEXT = 24
Built = TypeVar("Built")
# `Engine.derive` drops these cached properties when the result of `_decides_ids` changes.
_CACHED_PROPERTIES = (
    *("added_ids", "matchable", "names", "_word_starts"),
    *("_normalizer", "_encoder", "_decoder"),
)


class Encoded(NamedTuple):
    """The tokens of several texts.

    Attributes:
        ids: The ids of all texts, end to end.
        bounds: The index at which each text's ids start, and then the total number of ids.
        offsets: Each token's start and end in its text, or None if they were not asked for.
    """

    ids: Ids
    bounds: Positions
    offsets: Any


class Engine:
    """A definition with the tables that a backend needs to encode and decode. It is immutable.

    It does not check its arguments, because `Tokenizer` does that for users. Most methods pass on
    to the backend, and `backend.py` states their contracts.

    `recognize` is a `plan.Recognize`, and `limit` is the most ids to give for each text.
    `starts_text` and `ends_text` are false for a chunk from the middle of a text.

    Attributes:
        definition: The only copy of the vocabulary, the config and the settings.
    """

    def __init__(
        self, definition: Definition, *, backend: Backend | None = None, part_size: int = PART_SIZE
    ) -> None:
        self.definition = definition
        self._backend, self._part_size = backend or default_backend(), part_size
        self._table_cache: dict[str, tuple[object, Any]] = {}
        self.compile()

    def derive(self, definition: Definition) -> "Engine":
        """Returns the engine of another definition, which shares each table that is unchanged.

        The other tables are built on first use or by `compile`, so an invalid definition may only
        raise then.
        """
        old = self.definition
        if definition.version == old.version and definition == old:
            return self
        engine = copy.copy(self)
        engine.definition = definition
        if _decides_ids(definition) != _decides_ids(old):
            for table in _CACHED_PROPERTIES:
                vars(engine).pop(table, None)
        return engine

    def compile(self) -> None:
        """Builds the encoder and the decoder at once, so that an invalid definition raises here."""
        _ = self._encoder, self._decoder

    @functools.cached_property
    def added_ids(self) -> dict[str, int]:
        """The id of each added token, by its text."""
        return self.definition.vocabulary.added_ids()

    @functools.cached_property
    def matchable(self) -> plan.Keys:
        """The piece of each id, or None where ordinary text cannot produce that id."""
        return plan.matchable_pieces(self.definition.vocabulary, self.definition.config)

    @functools.cached_property
    def _normalizer(self) -> SupportsNormalize:
        config = self.definition.config
        inputs = config.normalization, config.lowercase
        return self._cached_table("normalizer", inputs, lambda: _normalizer(self._backend, config))

    @functools.cached_property
    def _encoder(self) -> SupportsEncode:
        backend, config, pieces = self._backend, self.definition.config, self.matchable
        trie, wordpiece = self._cached_table(
            "trie", (pieces, config.wordpiece), lambda: _tries(backend, pieces, config)
        )
        tokens = self.definition.vocabulary.added.values()
        has_flags = any(t.single_word or t.lstrip or t.rstrip for t in tokens)
        return backend.Encoder(
            trie=trie,
            wordpiece=wordpiece,
            raw_tokens=self.added_tokens(normalized=False),
            normalized_tokens=self.added_tokens(normalized=True),
            classes=_char_classes(backend, "word-characters") if has_flags else None,
            normalizer=self._normalizer,
            prefix_space=config.add_prefix_space,
            unknown=self.added_ids[config.unk or ""] if config.fallback == "unk" else None,
            part_size=self._part_size,
            cut_context=CUT_CONTEXT,
        )

    @functools.cached_property
    def _decoder(self) -> SupportsDecode:
        vocabulary, config = self.definition.vocabulary, self.definition.config
        special_ids = [id_ for id_, token in vocabulary.added.items() if token.special]
        return self._backend.Decoder(plan.decoded_bytes(vocabulary, config), special_ids)

    def _cached_table(self, name: str, inputs: object, build: Callable[[], Built]) -> Built:
        """Returns the table of this name if it was built from equal inputs, or else builds it."""
        if name not in self._table_cache or self._table_cache[name][0] != inputs:
            # The dict is replaced and not updated, because derived engines share it.
            self._table_cache = self._table_cache | {name: (inputs, build())}
        table: Built = self._table_cache[name][1]
        return table

    def added_tokens(self, *, normalized: bool) -> list[plan.TokenFields]:
        """Lists the added tokens that match normalized text, or those that match raw text."""
        return [
            plan.TokenFields(
                text, id_, token.special, token.single_word, token.lstrip, token.rstrip
            )
            for id_, token in sorted(self.definition.vocabulary.added.items())
            if token.normalized == normalized and (text := self.matched_text(token))
        ]

    def matched_text(self, token: AddedToken) -> bytes:
        """Returns the bytes that are searched for to find an added token.

        This is the only step of compiling a new token that can fail, so a caller that defers
        `compile` runs it as a check.
        """
        text = self.normalize(token.text.encode()) if token.normalized else token.text.encode()
        if len(text) > MAX_PIECE_BYTES:
            raise ValueError(f"the added token {quote(token.text)} is too long once normalized")
        return text

    @functools.cached_property
    def names(self) -> Names:
        """The tables between ids and their names."""
        return Names(self.definition.vocabulary, self.matchable)

    def find(self, name: str | None) -> int | None:
        """Returns the id of a name, or None if there is no such name.

        Added tokens are found without building the table of all names.
        """
        if name is None:
            return None
        return self.added_ids[name] if name in self.added_ids else self.names.ids.get(name)

    def normalize(self, text: bytes, *, is_whole: bool = False) -> bytes:
        """Returns the normalized bytes of a text.

        Where the normalizer collapses spaces, only a text that `is_whole` loses those at its ends.
        """
        return self._normalizer.normalize(text, is_whole)

    def encode_lists(
        self, texts: Texts, recognize: int, threads: int = 1, limit: int | None = None
    ) -> list[list[int]]:
        """Returns a list of ids for each text."""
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
        """Returns the ids of all texts in one array, and each token's `offsets` if asked."""
        options = limit, offsets, starts_text, ends_text
        return Encoded(*self._encoder.arrays(texts, recognize, threads, *options))

    def column(
        self,
        source: plan.Source,
        templates: tuple[plan.ColumnTemplate, plan.ColumnTemplate],
        filler: int,
        pads_left: bool,
    ) -> SupportsJoin:
        """Makes one column of a call's rows, with its templates for single texts and for pairs."""
        return self._backend.Column(source, templates, filler, pads_left)

    def row_writer(
        self,
        recognize: int,
        columns: list[tuple[str, SupportsJoin]],
        rules: plan.RowRules,
        trims_offsets: bool,
    ) -> SupportsWrite:
        """Makes a writer that turns texts into these named columns in one step."""
        spaces = self._trimmed_spaces() if trims_offsets else None
        return self._backend.RowWriter(
            self._encoder, recognize, columns, *rules, spaces, thread_count
        )

    def trim_offsets(self, texts: tuple[str, ...], encoded: Encoded) -> Positions:
        """Returns the offsets without the spaces at the two ends of each token."""
        spaces = self._trimmed_spaces()
        return self._backend.trim_offsets(texts, encoded.offsets, encoded.bounds, spaces)

    def _trimmed_spaces(self) -> Handle:
        """Returns the character classes that say which spaces are trimmed from offsets."""
        # A character map can turn any whitespace into a space, so all whitespace is trimmed then.
        if isinstance(self.definition.config.normalization, SentencePieceNormalization):
            return _char_classes(self._backend, "whitespace")
        return _plain_space(self._backend)

    def number_words(self, texts: tuple[str, ...], encoded: Encoded) -> Ids:
        """Returns each token's word number in its text. Only WordPiece does without offsets."""
        ids, bounds, offsets = encoded
        if not self.definition.config.wordpiece:
            spaces = _char_classes(self._backend, "whitespace")
            return self._backend.number_words(texts, offsets, bounds, spaces)
        # The words are counted across all texts, and then each text's first count is subtracted.
        started = self._word_starts[ids].cumsum(dtype=np.int32)
        words: Ids = started - started[bounds[:-1].repeat(bounds[1:] - bounds[:-1])]
        return words

    @functools.cached_property
    def _word_starts(self) -> Bytes:
        """A flag for each id, which is 1 if the token starts a word under the WordPiece rule."""
        rule, vocabulary = word_rule(self.definition.config), self.definition.vocabulary
        prefix = rule.prefix.encode() if rule else b""
        starts = [
            not piece or piece == prefix or not piece.startswith(prefix) or id_ in vocabulary.added
            for id_, piece in enumerate(vocabulary.pieces)
        ]
        return np.array(starts, np.uint8)

    def encode_documents(
        self,
        texts: Texts,
        recognize: int,
        threads: int,
        before: list[int],
        after: list[int],
        bits: int,
    ) -> tuple[bytes, Positions]:
        """Returns the texts' ids as a shard stores them, and the length of each document.

        Each document has the ids of `before` and `after` around it, and each id has 16 or 32
        `bits`. A text that has no tokens is left out.
        """
        return self._encoder.documents(texts, recognize, threads, before, after, bits == 32)

    def count(self, texts: Texts, recognize: int, threads: int = 1) -> int:
        """Returns the total number of ids in the texts."""
        return self._encoder.count(texts, recognize, threads)

    def unit_counter(self, cuts: SupportsPairs, joined: Bytes, threads: int) -> SupportsCount:
        """Makes a counter for the trainer, which reads texts as they reach this engine's trie."""
        return self._backend.UnitCounter(self._encoder, cuts, joined, threads)

    def sample(self, text: str | bytes, recognize: int, dropout: float, seed: int) -> list[int]:
        """Returns a text's ids, skipping each multi-character match with probability `dropout`."""
        return self._encoder.sample(text, recognize, int(dropout * 2**32), seed % 2**64)

    def next_cut(self, text: bytes, start: int, stop: int, between_tokens: bool) -> int:
        """Returns the first safe cut that the backend finds from `start`, or else `stop`.

        With `between_tokens` the pieces are disregarded, so the caller must make sure that a token
        ends at the cut.
        """
        return self._encoder.next_cut(text, start, stop, between_tokens)

    def decode(
        self,
        ids: Iterable[int],
        *,
        skip_unknown: bool = False,
        skip_special: bool = False,
        starts_text: bool = True,
    ) -> bytes:
        """Returns the bytes of one row of ids.

        An id outside the vocabulary or in a gap is a `ValueError`, unless `skip_unknown` is true.
        Only if the row `starts_text` does it lose the space that the encoder added before it.
        """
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

    def text_decoder(self) -> Callable[[Any, bool], str]:
        """Returns the fastest function that turns a row and a `skip_special` flag into text.

        The function takes a result of `as_row`, and skips unknown ids. Unless the start of a text
        needs correcting, it is the kernel's own function, with no Python around it.
        """

        def decode(ids: Any, skip_special: bool) -> str:
            data = self.decode(ids, skip_unknown=True, skip_special=skip_special)
            return data.decode("utf-8", "replace")

        config = self.definition.config
        return decode if config.add_prefix_space or config.wordpiece else self._decoder.text

    def unknown_id(self, id_: int) -> ValueError:
        """Makes the error for an id that is outside the vocabulary or in a gap."""
        size = len(self.definition.vocabulary)
        where = "a gap in" if 0 <= id_ < size else "outside"
        return ValueError(f"the id {id_} is {where} the vocabulary, whose ids end at {size - 1}")


def is_one_id(ids: Any) -> bool:
    """Tells whether the argument is a single id: an `int`, or an item of an array or a tensor."""
    return isinstance(ids, int) or getattr(ids, "ndim", 1) == 0


def as_row(ids: Any) -> Any:
    """Returns one row of ids as a list, or as an array that the kernel reads in place."""
    if hasattr(ids, "detach"):
        ids = ids.detach().cpu().numpy()
    if not isinstance(ids, np.ndarray):
        if isinstance(ids, (str, bytes)) or not isinstance(ids, Iterable):
            raise TypeError(f"expected a list or an array of ids, not {type(ids).__name__}")
        refuse_dataframe(ids, "the ids")
        return list(ids)
    if ids.ndim != 1:
        raise ValueError(f"expected one row of ids, not an array of shape {ids.shape}")
    # A short row becomes a list in less time than it takes to check its type and its strides.
    if len(ids) < 64 or ids.dtype.kind not in "iu" or not np.can_cast(ids.dtype, np.int64):
        return ids.tolist()
    return np.require(ids, np.int32 if np.can_cast(ids.dtype, np.int32) else np.int64, ["C", "A"])


def _decides_ids(definition: Definition) -> tuple[object, ...]:
    """Returns the parts of a definition on which the cached tables depend, for comparison.

    The size comes first, since it tells most vocabularies apart at once.
    """
    return len(definition.vocabulary), definition.vocabulary, id_rules(definition.config)


def _tries(backend: Backend, pieces: plan.Keys, config: Config) -> tuple[Handle, Handle | None]:
    """Builds the trie of the pieces, and the WordPiece rule if the config has one."""
    if (rule := word_rule(config)) is None:
        return backend.Trie(pieces), None
    keys, aliases = plan.wordpiece_keys(pieces, rule)
    classes = _char_classes(backend, rule.split)
    return backend.Trie(keys), backend.WordPiece(keys, aliases, classes, rule.max_word_length)


def _normalizer(backend: Backend, config: Config) -> SupportsNormalize:
    """Builds the normalizer out of the steps that a config asks for."""
    kind = config.normalization
    rewriters = []
    if is_bert(config):
        rewriters.append(_rules(backend, rules.bert, bert_options(config), config.lowercase))
    elif kind in UNICODE_FORMS:
        rewriters.append(_rules(backend, rules.unicode_form, kind))
    elif isinstance(kind, SentencePieceNormalization) and (blob := kind.character_map):
        # The map holds the double array's size in bytes, that array, and then the replacements.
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


@functools.cache
def _plain_space(backend: Backend) -> Handle:
    return backend.CharClasses([(ord(" "), ord(" "), CharClass.SPACE)])
