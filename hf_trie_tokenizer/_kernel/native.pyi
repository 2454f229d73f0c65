from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Keys = tuple[bytes | None, ...]
_Texts = tuple[str | bytes, ...]
# Text, id, special, single_word, lstrip, rstrip.
_Token = tuple[bytes, int, bool, bool, bool, bool]

class Trie:
    def __init__(self, keys: _Keys, /) -> None: ...

class CharClasses:
    def __init__(self, ranges: Sequence[tuple[int, int, int]], /) -> None: ...

class WordPiece:
    def __init__(
        self, keys: _Keys, aliases: Sequence[int], classes: CharClasses, max_word_length: int, /
    ) -> None: ...

class Rewriter: ...

class CodePointRules(Rewriter):
    def __init__(
        self,
        expansions: Sequence[tuple[int, Sequence[int]]],
        classes: Sequence[tuple[int, int]],
        compositions: Sequence[tuple[int, int, int]],
        /,
    ) -> None: ...

class CharacterMap(Rewriter):
    def __init__(self, units: Sequence[int], replacements: bytes, /) -> None: ...

class Normalizer:
    def __init__(self, rewriters: Sequence[Rewriter], collapse_spaces: bool, /) -> None: ...
    def normalize(self, text: bytes, is_whole: bool, /) -> bytes: ...

class Encoder:
    def __init__(
        self,
        trie: Trie,
        wordpiece: WordPiece | None,
        raw_tokens: Sequence[_Token],
        normalized_tokens: Sequence[_Token],
        classes: CharClasses | None,
        normalizer: Normalizer,
        prefix_space: bool,
        unknown: int | None,
        part_size: int,
    ) -> None: ...
    def lists(
        self, texts: _Texts, recognize: int, threads: int, limit: int | None
    ) -> list[list[int]]: ...
    def arrays(
        self,
        texts: _Texts,
        recognize: int,
        threads: int,
        limit: int | None = None,
        offsets: bool = False,
        starts_text: bool = True,
        ends_text: bool = True,
    ) -> tuple[NDArray[np.int32], NDArray[np.int64], NDArray[np.int64] | None]: ...
    def count(self, texts: _Texts, recognize: int, threads: int, /) -> int: ...
    def sample(
        self, text: str | bytes, recognize: int, threshold: int, seed: int, /
    ) -> list[int]: ...
    def next_cut(self, text: bytes, start: int, stop: int, between_tokens: bool, /) -> int: ...

class Decoder:
    def __init__(self, surfaces: _Keys, special_ids: Sequence[int], /) -> None: ...
    def decode(
        self,
        ids: list[Any] | NDArray[np.int32] | NDArray[np.int64],
        skip_unknown: bool,
        skip_special: bool,
    ) -> tuple[bytes, int | None, int | None]: ...

class Pricer:
    def __init__(self, trie: Trie, pieces: _Keys, candidates: _Keys, /) -> None: ...
    def price(
        self, texts: tuple[bytes, ...], documents: NDArray[np.int64], /
    ) -> NDArray[np.int64]: ...

def allow_vectors(allowed: bool, /) -> bool: ...
def to_lists(ids: NDArray[np.int32], bounds: NDArray[np.int64], /) -> list[list[int]]: ...
def to_table(
    ids: NDArray[np.int32],
    bounds: NDArray[np.int64],
    before: Sequence[int],
    constant: int | None,
    after: Sequence[int],
    filler: int,
    width: int,
    pads_left: bool,
) -> NDArray[np.int64]: ...
