"""The tokenizer."""

import bisect
import itertools
import operator
import os
import warnings
from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .core import growth, plan
from .core.batch import TokenBatch
from .core.config import Config
from .core.definition import Definition
from .core.engine import Engine
from .core.names import Names
from .core.plan import Recognize
from .core.streaming import StreamDecoder, StreamEncoder, utf8
from .core.vocabulary import Piece, Vocabulary, brief, place_pieces
from .formats import trie_vocab
from .formats.folder_reading import with_folder_settings
from .formats.folder_writing import write_folder
from .support.threads import thread_count, threads_for

if TYPE_CHECKING:
    from .converters.report import Report

Text = str | bytes

BUILT_IN_FILE = Path(__file__).with_name("built_in.json")


class Tokenizer:
    """Greedy longest-prefix matching on a trie. Immutable, and safe across threads and fork.

    Get one from `build`, `convert`, `load` or `train`. `tokenize` gives ids, and `encode` pieces.
    """

    def __init__(
        self, definition: Definition, engine: Engine | None = None, report: "Report | None" = None
    ) -> None:
        if not isinstance(definition, Definition):
            raise TypeError("make a Tokenizer with build, convert, load or train")
        self._definition = definition
        self._engine = engine or Engine(definition)
        self._report = report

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
        text, recognize, limit = _as_text(text), _recognize(allow_special), _as_limit(limit)
        if dropout == 0:
            return self._engine.encoder.lists((text,), recognize, threads_for(text), limit)[0]
        if not 0 < dropout <= 1:
            raise ValueError(f"dropout must be from 0 to 1, not {dropout!r}")
        if seed is None:
            raise ValueError("dropout needs a seed; use another for each text and epoch")
        threshold, state = int(dropout * 2**32), operator.index(seed) % 2**64
        return self._engine.encoder.sample(text, recognize, threshold, state)[:limit]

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
        ids, bounds, _ = self._engine.encoder.arrays(
            batch, _recognize(allow_special), thread_count(threads), _as_limit(limit)
        )
        return TokenBatch(ids, bounds)

    def count(self, text: Text, *, allow_special: bool = False) -> int:
        """`len(tokenize(text))`, without keeping the ids."""
        text = _as_text(text)
        return self._engine.encoder.count((text,), _recognize(allow_special), threads_for(text))

    def detokenize(self, ids: Iterable[int]) -> str:
        """The text of `ids`, with U+FFFD for bytes that do not decode."""
        return self._engine.decode(ids).decode("utf-8", "replace")

    def detokenize_bytes(self, ids: Iterable[int]) -> bytes:
        return self._engine.decode(ids)

    def encode(self, text: Text, *, allow_special: bool = False) -> list[str]:
        """The names of the pieces of `text`."""
        names: Any = self._names.names
        return [names[id_] for id_ in self.tokenize(text, allow_special=allow_special)]

    def decode(self, pieces: Iterable[Piece]) -> str:
        """The inverse of `encode`."""
        if isinstance(pieces, str | bytes):
            raise TypeError("decode takes a list of pieces, not one string")
        return self.detokenize([self.id(piece) for piece in pieces])

    def piece(self, id: int) -> str:
        """The name of an id: its text, wherever no other id has a better claim to that."""
        names = self._names.names
        if not 0 <= operator.index(id) < len(names) or (name := names[id]) is None:
            raise self._engine.unknown_id(id)
        return name

    def id(self, piece: Piece) -> int:
        """The id of a name, or of a piece's bytes."""
        if isinstance(piece, bytes):
            id_ = self._names.by_bytes.get(piece)
        elif isinstance(piece, str):
            id_ = self._names.ids.get(piece)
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
        return self._derive(growth.extended(self._definition, self._engine, self._names, pieces))

    def at_version(self, version: int) -> "Tokenizer":
        """This tokenizer as it was at an earlier version. The first is 1."""
        return self._derive(self._definition.at_version(version))

    def spellings(self, *, since: int | None = None) -> dict[int, list[int]]:
        """For each id added after version `since`, by default the parent, the ids that spell it."""
        older = self.at_version(max(1, self.version - 1) if since is None else since)
        return growth.spellings(older._engine, self._engine)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a folder that `load` and `AutoTokenizer.from_pretrained` open."""
        write_folder(Path(folder), self._definition)

    @property
    def config(self) -> Config:
        return self._definition.config

    @property
    def version(self) -> int:
        return self._definition.version

    @property
    def fingerprint(self) -> str:
        """A SHA-256 of everything that decides ids."""
        return self._fingerprint

    @property
    def parent_fingerprint(self) -> str | None:
        return (
            self._definition.at_version(self.version - 1).fingerprint()
            if self.version > 1
            else None
        )

    @property
    def report(self) -> "Report | None":
        """What the conversion changed, on a tokenizer that `convert` has just returned."""
        return self._report

    def __len__(self) -> int:
        return len(self._definition.vocabulary)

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
        return _unpickle, (trie_vocab.dumps(self._definition),)

    def __deepcopy__(self, memo: object) -> "Tokenizer":
        return self

    def _derive(self, definition: Definition) -> "Tokenizer":
        if definition == self._definition:
            return self
        if definition.vocabulary == self._definition.vocabulary:
            return Tokenizer(definition, self._engine)
        return Tokenizer(definition, Engine(definition, like=self._engine))

    @cached_property
    def _fingerprint(self) -> str:
        return self._definition.fingerprint()

    @cached_property
    def _names(self) -> Names:
        return Names(self._engine)

    @cached_property
    def _sorted_surfaces(self) -> list[tuple[bytes, int]]:
        surfaces = plan.surfaces(self._definition.vocabulary, self.config)
        emitted = {piece: id_ for id_, piece in enumerate(self._engine.pieces) if piece}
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
    tokenizer = Tokenizer(Definition.create(given, config or Config(), {}))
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
    with trie_vocab.blaming(folder):
        return Tokenizer(definition)


@cache
def _built_in() -> Tokenizer:
    return Tokenizer(trie_vocab.read(BUILT_IN_FILE))


def _unpickle(saved: bytes) -> Tokenizer:
    return Tokenizer(trie_vocab.loads(saved, "a pickled tokenizer"))


def _recognize(allow_special: bool) -> Recognize:
    if allow_special not in (True, False):
        raise TypeError(f"allow_special must be True or False, not {allow_special!r:.60}")
    return Recognize.ALL if allow_special else Recognize.ORDINARY


def _as_text(text: object, name: str = "a text") -> Text:
    if isinstance(text, (str, bytes)):
        return text
    if isinstance(text, bytearray | memoryview):
        return bytes(text)
    is_batch = name == "a text" and isinstance(text, list | tuple)
    advice = "; for many texts, use tokenize_batch" if is_batch else ""
    raise TypeError(f"{name} must be str or bytes, not {type(text).__name__}{advice}")


def _as_limit(limit: int | None) -> int | None:
    if limit is not None and operator.index(limit) < 0:
        raise ValueError(f"limit must be 0 or more, not {limit}")
    return None if limit is None else min(operator.index(limit), 2**62)
