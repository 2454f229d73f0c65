"""The loops over bytes and ids, which the C++ kernel and `reference/` both provide.

The protocols say what the two export. mypy holds the reference to them, and tests hold the kernel
to the reference.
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
Packed = tuple[Bytes, Positions]  # Many texts end to end, and their bounds.
Texts = tuple[str | bytes | Packed, ...]
Handle = Any  # Made by a backend, and only ever given back to it.


class SupportsNormalize(Protocol):
    def normalize(self, text: bytes, is_whole: bool, /) -> bytes: ...


class SupportsEncode(Protocol):
    def lists(
        self, texts: Texts, recognize: int, threads: int, limit: int | None, /
    ) -> list[list[int]]: ...
    def arrays(
        self,
        texts: Texts,
        recognize: int,
        threads: int,
        limit: int | None = None,
        offsets: bool = False,
        starts_text: bool = True,
        ends_text: bool = True,
    ) -> tuple[Ids, Positions, Positions | None]: ...
    def documents(
        self,
        texts: Texts,
        recognize: int,
        threads: int,
        before: Sequence[int],
        after: Sequence[int],
        is_wide: bool,
        /,
    ) -> tuple[bytes, Positions]: ...
    def count(self, texts: Texts, recognize: int, threads: int, /) -> int: ...
    def sample(
        self, text: str | bytes, recognize: int, threshold: int, seed: int, /
    ) -> list[int]: ...
    def next_cut(self, text: bytes, start: int, stop: int, between_tokens: bool, /) -> int: ...


class SupportsDecode(Protocol):
    def decode(
        self, ids: Any, skip_unknown: bool, skip_special: bool, /
    ) -> tuple[bytes, int | None, int | None]: ...
    def text(self, ids: Any, skip_special: bool, /) -> str: ...


class SupportsJoin(Protocol):
    """One column of a call's rows. `reference/rows.py` has the contract."""

    def join(self, windows: Sequence[Window], width: int, tokens: Any, /) -> NDArray[Any]: ...


class SupportsWrite(Protocol):
    """Turns texts into all the columns of a call. `reference/rows.py` has the contract."""

    def write(self, firsts: Any, seconds: Any, /) -> tuple[dict[str, Any], int] | None: ...


class SupportsPairs(Protocol):
    def apply(self, text: Bytes, /) -> Bytes: ...


class SupportsCount(Protocol):
    """Counts the distinct units of a corpus. `reference/unit_counter.py` has the contract."""

    def add(self, texts: tuple[bytes, ...], documents: Positions, /) -> None: ...
    def size(self) -> int: ...
    def text_bytes(self) -> int: ...
    def documents(self) -> int: ...
    def rows(self) -> NDArray[np.uint64]: ...
    def texts(self) -> Bytes: ...
    def rewrite(self, rows: NDArray[np.uint64], /) -> None: ...


class SupportsPrice(Protocol):
    """Prices candidates for pieces. `reference/pricer.py` has the contract."""

    def price(
        self, is_chosen: Bytes, weights: Positions, first: int, last: int, counts_uses: bool, /
    ) -> Positions: ...


class Backend(Hashable, Protocol):
    __name__: str

    def Trie(self, keys: Keys, /) -> Handle: ...
    def CharClasses(self, ranges: CharRanges, /) -> Handle: ...
    def WordPiece(
        self, keys: Keys, aliases: Sequence[int], classes: Handle, max_word_length: int, /
    ) -> Handle: ...
    def CodePointRules(self, expansions: Any, classes: Any, compositions: Any, /) -> Handle: ...
    def CharacterMap(self, units: Sequence[int], replacements: bytes, /) -> Handle: ...
    def Normalizer(self, rewriters: list[Handle], collapse: bool, /) -> SupportsNormalize: ...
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
    ) -> SupportsEncode: ...
    def Decoder(self, surfaces: Keys, special_ids: Sequence[int], /) -> SupportsDecode: ...
    def PairTable(self, kinds: Bytes, values: Bytes, in_character: int, /) -> SupportsPairs: ...
    def UnitCounter(
        self, encoder: Handle, cuts: Handle, joined: Bytes, threads: int, /
    ) -> SupportsCount: ...
    def join_units(self, text: Bytes, bounds: Positions, order: Positions, /) -> Bytes: ...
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
    ) -> tuple[Positions, NDArray[np.uint32]]: ...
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
    ) -> SupportsPrice: ...
    def Column(
        self,
        source: int,
        templates: tuple[ColumnTemplate, ColumnTemplate],
        filler: int,
        pads_left: bool,
        /,
    ) -> SupportsJoin: ...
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
    ) -> SupportsWrite: ...
    def trim_offsets(
        self, texts: tuple[str, ...], offsets: Positions, bounds: Positions, classes: Handle, /
    ) -> Positions: ...
    def number_words(
        self, texts: tuple[str, ...], offsets: Positions, bounds: Positions, classes: Handle, /
    ) -> Ids: ...
    def to_lists(self, ids: Ids, bounds: Positions, /) -> list[list[int]]: ...
    def to_pair_lists(
        self, offsets: Positions, bounds: Positions, /
    ) -> list[list[tuple[int, int]]]: ...
    def read_json_lines(
        self, lines: bytes, keys: tuple[bytes, ...], /
    ) -> tuple[Bytes, Positions, list[int]]: ...


@functools.cache
def default_backend() -> Backend:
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
