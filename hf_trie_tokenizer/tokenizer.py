"""The tokenizer."""

import bisect
import itertools
import operator
import os
import warnings
from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from .core import growth, plan
from .core.batch import TokenBatch
from .core.config import Config
from .core.definition import Definition
from .core.engine import Engine
from .core.plan import Recognize
from .core.report import Report
from .core.streaming import StreamDecoder, StreamEncoder
from .core.vocabulary import Piece, Vocabulary, brief, place_pieces
from .formats import trie_vocab
from .formats.folder_reading import with_folder_settings
from .formats.folder_writing import write_folder
from .support.errors import blame_file, checked_flag, checked_int
from .support.text import utf8
from .support.threads import LITTLE_TEXT, thread_count, threads_for

Text = str | bytes

BUILT_IN_FILE = Path(__file__).with_name("built_in.json")
_RECOGNIZE = (Recognize.ORDINARY, Recognize.ALL)  # By `allow_special`.


class Tokenizer:
    """Greedy longest-prefix matching on a trie. Immutable, and safe across threads and fork.

    Get one from `build`, `convert`, `load` or `train`. `tokenize` gives ids, and `encode` pieces.
    """

    def __init__(self, engine: Engine, report: Report | None = None) -> None:
        if not isinstance(engine, Engine):
            raise TypeError("make a Tokenizer with build, convert, load or train")
        self._engine, self._report = engine, report

    def tokenize(
        self,
        text: Text,
        *,
        allow_special: bool = False,
        limit: int | None = None,
        dropout: float = 0.0,
        seed: int | None = None,
    ) -> list[int]:
        """The ids of `text`, with no template. Special tokens are ordinary text unless allowed.

        `limit` gives only the first ids, and reads little more of the text than they cover.
        `dropout` passes over each match with that probability, as `seed` decides.
        """
        text, recognize = _as_text(text), _recognize(allow_special)
        limit = _as_limit(limit)
        if dropout == 0:
            threads = 1 if len(text) <= LITTLE_TEXT else thread_count()
            return self._engine.encode_lists((text,), recognize, threads, limit)[0]
        if not 0 < dropout <= 1:
            raise ValueError(f"dropout must be from 0 to 1, not {dropout!r}")
        if seed is None:
            raise ValueError("dropout needs a seed; use another for each text and epoch")
        return self._engine.sample(text, recognize, dropout, operator.index(seed))[:limit]

    def tokenize_batch(
        self,
        texts: Iterable[Text],
        *,
        threads: int | None = None,
        allow_special: bool = False,
        limit: int | None = None,
    ) -> TokenBatch:
        """The ids of many texts in one array. Uses all cores, or one in a worker process."""
        if isinstance(texts, str | bytes | bytearray | Mapping):
            raise TypeError(f"tokenize_batch takes a list of texts, not one {type(texts).__name__}")
        batch = tuple(texts)
        if not set(map(type, batch)) <= {str, bytes}:
            batch = tuple(_as_text(text, f"text {i}") for i, text in enumerate(batch))
        ids, bounds, _ = self._engine.encode_arrays(
            batch, _recognize(allow_special), thread_count(threads), _as_limit(limit)
        )
        return TokenBatch(ids, bounds)

    def count(self, text: Text, *, allow_special: bool = False) -> int:
        """`len(tokenize(text))`, without keeping the ids."""
        text = _as_text(text)
        return self._engine.count((text,), _recognize(allow_special), threads_for(text))

    def detokenize(self, ids: Iterable[int]) -> str:
        """The text of `ids`, with U+FFFD for bytes that do not decode."""
        return self._engine.decode(ids).decode("utf-8", "replace")

    def detokenize_bytes(self, ids: Iterable[int]) -> bytes:
        return self._engine.decode(ids)

    def encode(self, text: Text, *, allow_special: bool = False) -> list[str]:
        """The names of the pieces of `text`."""
        names: Any = self._engine.names.names
        return [names[id_] for id_ in self.tokenize(text, allow_special=allow_special)]

    def decode(self, pieces: Iterable[Piece]) -> str:
        """The inverse of `encode`."""
        if isinstance(pieces, str | bytes):
            raise TypeError("decode takes a list of pieces, not one string")
        return self.detokenize([self.id(piece) for piece in pieces])

    def piece(self, id: int) -> str:
        """The name of an id: its text, wherever no other id has a better claim to that."""
        names = self._engine.names.names
        if not 0 <= operator.index(id) < len(names) or (name := names[id]) is None:
            raise self._engine.unknown_id(id)
        return name

    def id(self, piece: Piece) -> int:
        """The id of a name, or of a piece's bytes."""
        if isinstance(piece, bytes):
            id_ = self._engine.names.by_bytes.get(piece)
        elif isinstance(piece, str):
            id_ = self._engine.names.ids.get(piece)
        else:
            raise TypeError(
                f"a piece must be str or bytes, not {piece!r:.60}; for ids, use detokenize"
            )
        if id_ is None:
            raise ValueError(f"{brief(piece)} is not a piece of this vocabulary")
        return id_

    def continuations(self, prefix: Text) -> list[int]:
        """The ids, in order, that ordinary text can produce and that start with `prefix`."""
        start, entries = utf8(prefix), self._sorted_surfaces
        following = map(
            entries.__getitem__, range(bisect.bisect_left(entries, (start, 0)), len(entries))
        )
        return sorted(
            id_ for _, id_ in itertools.takewhile(lambda e: e[0].startswith(start), following)
        )

    def stream_encoder(self, *, allow_special: bool = False) -> StreamEncoder:
        return StreamEncoder(self._engine, _recognize(allow_special))

    def stream_decoder(self) -> StreamDecoder:
        return StreamDecoder(self._engine)

    def extend(self, pieces: Iterable[Piece]) -> "Tokenizer":
        """The next version, with `pieces` appended. No id moves."""
        return derive(self, growth.extended(self._engine, pieces))

    def at_version(self, version: int) -> "Tokenizer":
        """This tokenizer as it was at an earlier version. The first is 1."""
        return derive(self, self._engine.definition.at_version(version))

    def spellings(self, *, since: int | None = None) -> dict[int, list[int]]:
        """For each id added after version `since`, by default the parent, the ids that spell it."""
        older = self.at_version(max(1, self.version - 1) if since is None else since)
        return growth.spellings(older._engine, self._engine)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a folder that `load` and `AutoTokenizer.from_pretrained` open."""
        write_folder(Path(folder), self._engine.definition)

    @property
    def config(self) -> Config:
        return self._engine.definition.config

    @property
    def version(self) -> int:
        return self._engine.definition.version

    @property
    def fingerprint(self) -> str:
        """A SHA-256 of everything that decides ids."""
        return self._engine.definition.fingerprint

    @property
    def parent_fingerprint(self) -> str | None:
        return self._engine.definition.parent_fingerprint()

    @property
    def report(self) -> Report | None:
        """What the conversion changed, on a tokenizer that `convert` has just returned."""
        return self._report

    def __len__(self) -> int:
        return len(self._engine.definition.vocabulary)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Tokenizer):
            return NotImplemented
        return (self.fingerprint, self.config) == (other.fingerprint, other.config)

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __repr__(self) -> str:
        return f"<Tokenizer: {len(self):,} ids, version {self.version}, {self.fingerprint[:12]}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # The saved format is the same bytes in every process, which `datasets` needs for its cache.
        return _unpickle, (trie_vocab.dumps(self._engine.definition),)

    def __deepcopy__(self, memo: object) -> "Tokenizer":
        return self

    @cached_property
    def _sorted_surfaces(self) -> list[tuple[bytes, int]]:
        surfaces = plan.surfaces(self._engine.definition.vocabulary, self.config)
        emitted = {piece: id_ for id_, piece in enumerate(self._engine.matchable) if piece}
        return sorted(
            (surfaces[id_] or b"", id_)
            for piece, id_ in emitted.items()
            if not growth.why_never_matched(self._engine, piece)
        )


def build(vocab: Iterable[Piece] | Mapping[Any, int], config: Config | None = None) -> Tokenizer:
    """A tokenizer from pieces in id order, or from a mapping of piece to id.

    Missing bytes, then missing special tokens, are appended, and a warning gives the new size.
    """
    if not isinstance(config, Config | None):
        raise TypeError(f"config must be a Config, not {type(config).__name__}")
    given = Vocabulary(place_pieces(vocab))
    tokenizer = Tokenizer(Engine(Definition.create(given, config or Config(), {})))
    if appended := len(tokenizer) - len(given):
        warnings.warn(
            f"appended {appended} missing bytes or special tokens after the highest id: "
            f"the vocabulary now has {len(tokenizer)} ids",
            stacklevel=2,
        )
    return tokenizer


def load(folder: str | os.PathLike[str] | None = None) -> Tokenizer:
    """Open what `save` or `save_pretrained` wrote, or with no folder the built-in tokenizer."""
    if folder is None:
        return _built_in()
    definition = with_folder_settings(trie_vocab.read(Path(folder)), Path(folder))
    with blame_file(folder, trie_vocab.DAMAGED):
        return Tokenizer(Engine(definition))


@runtime_checkable
class WrapsTokenizer(Protocol):
    """A `TrieTokenizer`, which this layer cannot import."""

    def _core_with_settings(self) -> Tokenizer: ...


TokenizerLike = Tokenizer | WrapsTokenizer | str | os.PathLike[str]


def as_tokenizer(given: TokenizerLike) -> Tokenizer:
    """What every function that takes a tokenizer calls. A wrapper gives what it would save."""
    if isinstance(given, Tokenizer):
        return given
    if isinstance(given, str | os.PathLike):
        return load(given)
    if isinstance(given, WrapsTokenizer):
        return given._core_with_settings()
    raise TypeError(
        f"expected a Tokenizer, a TrieTokenizer or a saved folder, not {type(given).__name__}. "
        "To import another kind, save it and use convert."
    )


def engine_of(tokenizer: Tokenizer) -> Engine:
    """The package's own way in. Call it once, at the top of an operation."""
    return tokenizer._engine


def derive(tokenizer: Tokenizer, definition: Definition) -> Tokenizer:
    """The tokenizer of another definition, or this very one if they are equal."""
    engine = tokenizer._engine.derive(definition)
    return tokenizer if engine is tokenizer._engine else Tokenizer(engine)


@cache
def _built_in() -> Tokenizer:
    return Tokenizer(Engine(trie_vocab.read(BUILT_IN_FILE)))


def _unpickle(saved: bytes) -> Tokenizer:
    """Stored pickles name this function, so it can neither move nor change its arguments."""
    return Tokenizer(Engine(trie_vocab.loads(saved, "a pickled tokenizer")))


def _recognize(allow_special: bool) -> Recognize:
    return _RECOGNIZE[allow_special is not False and checked_flag(allow_special, "allow_special")]


def _as_text(text: object, name: str = "a text") -> Text:
    if isinstance(text, (str, bytes)):
        return text
    if isinstance(text, bytearray | memoryview):
        return bytes(text)
    is_batch = name == "a text" and isinstance(text, list | tuple)
    advice = "; for many texts, use tokenize_batch" if is_batch else ""
    raise TypeError(f"{name} must be str or bytes, not {type(text).__name__}{advice}")


def _as_limit(limit: int | None) -> int | None:
    return None if limit is None else min(checked_int(limit, "limit", 0), 2**62)
