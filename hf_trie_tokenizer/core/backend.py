"""Declares the interface of a backend, which runs the loops over bytes and ids.

There are two backends: the C++ kernel, and its plain-Python specification in `reference/`. mypy
checks the reference against these protocols, and tests check that the kernel gives the same results
as the reference.

Some parameters recur. `recognize` is a `plan.Recognize`, which says which added tokens are cut out
of the text. `threads` is the most threads to use, and never changes a result. `bounds` has one more
item than there are rows, and row `i` runs from `bounds[i]` to `bounds[i + 1]`. A *unit* is a
stretch of text that no piece can span, which the trainer counts.
"""

import functools
import importlib
import warnings
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .plan import ColumnTemplate, Keys, TokenFields, Window
from .unicode import CharRanges

Ids = NDArray[np.int32]
Positions = NDArray[np.int64]
Bytes = NDArray[np.uint8]
Packed = tuple[Bytes, Positions]  # This holds many texts end to end, and their bounds.
Texts = tuple[str | bytes | Packed, ...]
Handle = Any  # A backend makes such an object, and callers only pass it back to that backend.


class SupportsNormalize(Protocol):
    """Rewrites ordinary text as the encoder does before it matches pieces."""

    def normalize(self, text: bytes, is_whole: bool, /) -> bytes:
        """Returns the normalized bytes of a text. Bytes that are not UTF-8 pass through.

        Where the normalizer collapses spaces, only a text that `is_whole` also loses the spaces at
        its two ends.
        """


class SupportsEncode(Protocol):
    """Turns texts into ids. Each text gets the same ids whatever is encoded beside it."""

    def lists(
        self, texts: Texts, recognize: int, threads: int, limit: int | None, /
    ) -> list[list[int]]:
        """Returns a list of ids for each text. With a `limit`, a list has only its first ids."""

    def arrays(
        self,
        texts: Texts,
        recognize: int,
        threads: int,
        limit: int | None = None,
        offsets: bool = False,
        starts_text: bool = True,
        ends_text: bool = True,
    ) -> tuple[Ids, Positions, Positions | None]:
        """Returns the ids of all texts end to end, the bounds of each text's ids, and offsets.

        The offsets are None unless `offsets` is true. They hold each token's start and end, in
        characters of a `str` or in bytes of any other text. For a chunk from the middle of a longer
        text, `starts_text` and `ends_text` are false, so that no prefix space is added and no space
        is stripped from that end.
        """

    def documents(
        self,
        texts: Texts,
        recognize: int,
        threads: int,
        before: Sequence[int],
        after: Sequence[int],
        is_32_bit: bool,
        /,
    ) -> tuple[bytes, Positions]:
        """Returns the documents as a shard stores them, and the number of ids in each.

        A document is the ids of `before`, of one text, and of `after`. Each id is little-endian,
        with 32 bits if `is_32_bit` and otherwise 16. A text that has no tokens gives no document.
        """

    def count(self, texts: Texts, recognize: int, threads: int, /) -> int:
        """Returns the total number of ids that `lists` would give for the texts."""

    def sample(self, text: str | bytes, recognize: int, threshold: int, seed: int, /) -> list[int]:
        """Returns the ids of a text under MaxMatch-Dropout.

        Each match of more than one character is skipped with the probability `threshold / 2**32`.
        The same `seed` gives the same ids on both backends.
        """

    def next_cut(self, text: bytes, start: int, stop: int, between_tokens: bool, /) -> int:
        """Returns the offset of a safe cut from `start` up to `stop`, or `stop` if it finds none.

        At a safe cut, the two sides can be encoded separately with no change to the ids. The result
        is the first cut that this backend can prove safe, so the backends may differ. With
        `between_tokens` the pieces are disregarded, and the caller must make sure that a token ends
        at the cut.
        """


class SupportsDecode(Protocol):
    """Turns ids into text, by joining the bytes that each id has in the middle of a text."""

    def decode(
        self, ids: Any, skip_unknown: bool, skip_special: bool, /
    ) -> tuple[bytes, int | None, int | None]:
        """Returns the bytes of one row, its first id that was not skipped, and an error index.

        An id is unknown if it is outside the vocabulary or in a gap. Unless `skip_unknown` is true,
        decoding stops at the first unknown id, and the error index is that id's index in the row.
        Otherwise the error index is None.
        """

    def text(self, ids: Any, skip_special: bool, /) -> str:
        """Returns the text of one row, without unknown ids and with U+FFFD for invalid bytes."""


class SupportsJoin(Protocol):
    """Builds one column of a call's output, such as the ids or the attention mask."""

    def join(self, windows: Sequence[Window], width: int, tokens: Any, /) -> NDArray[Any]:
        """Returns the column's rows end to end, with one row for each window.

        A window selects from `tokens`, which are the ids or the offsets of all texts. A row has the
        template applied, and is padded to `width` if it is shorter.
        """


class SupportsWrite(Protocol):
    """Turns texts into all the columns of a call in one step."""

    def write(self, firsts: Any, seconds: Any, /) -> tuple[dict[str, Any], int] | None:
        """Returns the truncated and padded columns by name, and the length of the longest row.

        `firsts` is one `str` or a tuple of them. `seconds` is None, or else the other halves of the
        pairs in the same form. The result is None for any input that the caller must handle itself.
        `reference/rows.py` has the details.
        """


class SupportsPairs(Protocol):
    """Gives each position in a text a value, by the two characters that meet there."""

    def apply(self, text: Bytes, /) -> Bytes:
        """Returns an array as long as the text, with the value of the position before each byte."""


class SupportsCount(Protocol):
    """Counts the distinct units of a corpus. `reference/unit_counter.py` has the details."""

    def add(self, texts: tuple[bytes, ...], documents: Positions, /) -> None:
        """Cuts texts into units and counts them. `documents` has each text's document number.

        Texts with the same number are parts of one document, and must be consecutive.
        """

    def size(self) -> int:
        """Returns the number of distinct units."""

    def text_bytes(self) -> int:
        """Returns the total size of the distinct units in bytes."""

    def documents(self) -> int:
        """Returns how many stretches of text have counted as documents."""

    def rows(self) -> NDArray[np.uint64]:
        """Returns a table with one row for each distinct unit, in no promised order.

        The columns are the unit's hash, its count, its number of documents, the last stretch that
        counted as one, an extra weight that belongs to the caller, and its size in bytes.
        """

    def texts(self) -> Bytes:
        """Returns the bytes of the distinct units end to end, in the order of `rows`."""

    def rewrite(self, rows: NDArray[np.uint64], /) -> None:
        """Stores a changed copy of `rows`, in the same order, and drops each unit of count 0."""


class SupportsPrice(Protocol):
    """Values the trainer's candidates for pieces. `reference/pricer.py` has the details."""

    def price(
        self, is_chosen: Bytes, weights: Positions, first: int, last: int, counts_uses: bool, /
    ) -> Positions:
        """Returns the value of each candidate in the units from `first` up to `last`.

        `is_chosen` flags the candidates that are in the vocabulary, and `weights` has one weight
        for each unit. With `counts_uses`, the result is instead each chosen candidate's weighted
        number of uses. The results for adjacent ranges of units add up.
        """


class Backend(Hashable, Protocol):
    """The constructors and functions that a backend's module exports."""

    __name__: str

    def Trie(self, keys: Keys, /) -> Handle:
        """Builds a trie for longest-prefix matching, in which each key's id is its index.

        A key of None is never matched. Of equal keys, the last is matched.
        """

    def CharClasses(self, ranges: CharRanges, /) -> Handle:
        """Builds a map from characters to classes, out of (first, last, class) ranges.

        A range includes both of its ends. A character in no range is `CharClass.OTHER`.
        """

    def WordPiece(
        self, keys: Keys, aliases: Sequence[int], classes: Handle, max_word_length: int, /
    ) -> Handle:
        """Builds the WordPiece word rule, from the keys and aliases of `plan.wordpiece_keys`.

        `classes` says where words end. A word becomes the unknown token if it is not wholly
        matched, or has more than `max_word_length` characters.
        """

    def CodePointRules(self, expansions: Any, classes: Any, compositions: Any, /) -> Handle:
        """Builds a normalizer step from the three tables of a `unicode.rules.Rules`.

        The step expands each code point, sorts combining marks by class, and composes pairs.
        """

    def CharacterMap(self, units: Sequence[int], replacements: bytes, /) -> Handle:
        """Builds a normalizer step from SentencePiece's precompiled character map.

        Here `units` is the map's darts-clone double array, whose values are offsets of
        NUL-terminated strings in `replacements`.
        """

    def Normalizer(self, rewriters: list[Handle], collapse: bool, /) -> SupportsNormalize:
        """Builds a normalizer that runs the steps in order, and may then `collapse` spaces."""

    def Encoder(
        self,
        trie: Handle,
        wordpiece: Handle | None,
        raw_tokens: Sequence[TokenFields],
        normalized_tokens: Sequence[TokenFields],
        classes: Handle | None,
        normalizer: Handle,
        prefix_space: bool,
        unknown: int | None,
        part_size: int,
        cut_context: int,
    ) -> SupportsEncode:
        """Builds an encoder out of the tables for each stage from text to ids.

        Args:
            trie: The pieces to match.
            wordpiece: The word rule, or None outside WordPiece mode.
            raw_tokens: The added tokens that are cut out before normalization.
            normalized_tokens: The added tokens that are cut out after normalization.
            classes: The spaces and word characters that the flags of added tokens refer to. It may
                be None if no token has `single_word`, `lstrip` or `rstrip`.
            normalizer: A result of `Normalizer`.
            prefix_space: Whether a text that starts with ordinary text gets a space before it.
            unknown: The id of unmatched text, or None if every byte has a piece.
            part_size: About how much text goes through all stages at once. It changes no id.
            cut_context: How much text on each side of a cut may be read to prove it safe.
        """

    def Decoder(self, surfaces: Keys, special_ids: Sequence[int], /) -> SupportsDecode:
        """Builds a decoder. `decoded_bytes` has the bytes of each id, or None for a gap."""

    def PairTable(self, kinds: Bytes, values: Bytes, in_character: int, /) -> SupportsPairs:
        """Builds a lookup from two adjacent characters to a value.

        `kinds` has the kind of each code point, and `values` is a square table of `plan.KIND_COUNT`
        rows, indexed by the first kind and then the second. A position inside a character gets the
        value `in_character`.
        """

    def UnitCounter(
        self, encoder: Handle, cuts: Handle, joined: Bytes, threads: int, /
    ) -> SupportsCount:
        """Builds an empty counter, which reads texts as they would reach the encoder's trie.

        A unit ends where the `PairTable` `cuts` is nonzero, unless `joined` flags the two bytes
        that meet there. `joined` is empty, or has a flag for each of the 65,536 pairs.
        """

    def join_units(self, text: Bytes, bounds: Positions, order: Positions, /) -> Bytes:
        """Returns the units whose indices are in `order`, each followed by the byte 0xFF."""

    def find_substrings(
        self,
        text: Bytes,
        bounds: Positions,
        weights: Positions,
        documents: Positions,
        can_start: Bytes,
        most: int,
        max_characters: int,
        /,
    ) -> tuple[Positions, NDArray[np.uint32]]:
        """Finds up to `most` of the substrings that have the greatest weight in the units.

        It returns a table of the strings, and for each byte of the text the index of the longest
        string that starts there. `reference/substrings.py` has the layout of both.
        """

    def Pricer(
        self,
        fixed: Handle,
        text: Bytes,
        bounds: Positions,
        costs: Bytes,
        longest: NDArray[np.uint32],
        parents: NDArray[np.uint32],
        sizes: Bytes,
        whole_words: bool,
        /,
    ) -> SupportsPrice:
        """Builds a pricer over the units of `text`, beside the pieces of the trie `fixed`.

        `costs` and `longest` have an item for each byte: the cost of a token that starts there, and
        the longest candidate that does. `parents` and `sizes` have an item for each candidate: the
        longest candidate that is its prefix, and its size in bytes.
        """

    def Column(
        self,
        source: int,
        templates: tuple[ColumnTemplate, ColumnTemplate],
        filler: int,
        pads_left: bool,
        /,
    ) -> SupportsJoin:
        """Builds one column, whose cells come from the `plan.Source` that `source` names.

        `templates` has the template for single texts and the one for pairs. `filler` pads.
        """

    def RowWriter(
        self,
        encoder: Handle,
        recognize: int,
        columns: Sequence[tuple[str, Handle]],
        budgets: tuple[int | None, int | None],
        cuts_left: bool,
        padding: tuple[int | None, int] | None,
        wants_arrays: bool,
        trimmed: Handle | None,
        thread_count: Callable[[], int],
        /,
    ) -> SupportsWrite:
        """Builds a writer of the named `columns`, which are results of `Column`.

        `plan.RowRules` explains the four parameters from `budgets` on. `trimmed` has the classes
        whose spaces are left out of offsets, or is None. `thread_count` is a function, so that a
        short call need not read the environment.
        """

    def trim_offsets(
        self, texts: tuple[str, ...], offsets: Positions, bounds: Positions, classes: Handle, /
    ) -> Positions:
        """Returns a copy of the offsets in which no token starts or ends with a space.

        `classes` says what a space is. A token of spaces alone gets an empty span at its end.
        """

    def number_words(
        self, texts: tuple[str, ...], offsets: Positions, bounds: Positions, classes: Handle, /
    ) -> Ids:
        """Returns each token's word number in its text, where spaces separate the words."""

    def to_lists(self, ids: Ids, bounds: Positions, /) -> list[list[int]]:
        """Splits a flat array of ids at the bounds, and returns a list for each row."""

    def to_pair_lists(
        self, offsets: Positions, bounds: Positions, /
    ) -> list[list[tuple[int, int]]]:
        """Splits offsets at the bounds, and returns a list of (start, end) for each row."""

    def are_utf8(self, packed: tuple[Packed, ...], /) -> bool:
        """Tells whether each of the packed texts is valid UTF-8 by itself."""

    def read_json_lines(
        self, lines: bytes, keys: tuple[bytes, ...], /
    ) -> tuple[Bytes, Positions, list[int]]:
        """Returns the texts of JSONL lines end to end, their bounds, and the lines it left.

        A line's text is the value of the first of the `keys` that it has and that is not null. A
        line that is invalid or unusual gets an empty text, and its index is listed for the caller
        to parse.
        """


@functools.cache
def default_backend() -> Backend:
    """Returns the C++ kernel, or else warns and returns the reference."""
    try:
        return importlib.import_module(".._kernel.native", __spec__.parent)
    except ImportError as error:
        warnings.warn(
            f"hf_trie_tokenizer could not load its C++ kernel ({error}), so it runs in pure "
            "Python: the same ids, but slow. Install a C++17 compiler and Python's headers, then "
            "reinstall the package.",
            RuntimeWarning,
            stacklevel=1,
        )
    from . import reference

    return reference
