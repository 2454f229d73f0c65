"""Defines the public `Tokenizer`, which checks users' arguments and hands them to an `Engine`.

`build` and `load` make one. The functions after those two are how the rest of the package accepts,
reads and changes a tokenizer.
"""

import operator
import os
import warnings
from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from .core import growth
from .core.backend import Texts
from .core.batch import TokenBatch, is_arrow, packed_texts
from .core.config import Config
from .core.coverings import Coverings
from .core.definition import Definition
from .core.engine import Engine, as_row
from .core.healing import HealedPrompt, Healer
from .core.plan import Recognize
from .core.report import Report
from .core.streaming import StreamDecoder, StreamEncoder
from .core.vocabulary import TOKEN_FLAGS, Piece, Vocabulary, place_pieces, quote
from .formats import renaming, trie_vocab
from .formats.folder_reading import read_folder
from .formats.folder_writing import write_folder
from .formats.replacing import changes_ids_of_weights
from .support.errors import blame_file, checked_flag, checked_int, refuse_dataframe
from .support.text import utf8
from .support.threads import SINGLE_THREAD_LENGTH, thread_count, threads_for

Text = str | bytes

BUILT_IN_FILE = Path(__file__).with_name("built_in.json")
# The fingerprint of each version tells the built-in tokenizer from others without loading it.
_BUILT_IN_FINGERPRINTS = {
    1: "91e298693721231867b7c2c518c2f10c047ed6d29d09133f44050f553dcfd726",
    2: "df86e2b4e411612dadd15979035265216f079f7415c2bcb04e4f3b222df1b711",
}
# Looking up a member on an enum class is slow enough to show in a call on a short text.
_ORDINARY_TOKENS, _ALL_TOKENS = Recognize.ORDINARY, Recognize.ALL


class Tokenizer:
    """Cut text into the longest pieces of a vocabulary, and join ids back into text.

    Get one from `build`, `convert`, `load` or `train`. It is immutable, pickles, and is safe to
    share between threads and across fork. `tokenize` gives ids and `encode` gives pieces, which is
    the opposite of Hugging Face's use. `len` is the highest id + 1.

    Args:
        engine: Internal. Do not call the constructor.
        report: Internal.
        drop_in_for: Internal.

    Example:
        >>> tok = build(["play", "ing"])
        >>> tok.tokenize("playing"), tok.encode("plays"), tok.detokenize([0, 1])
        ([0, 1], ['play', 's'], 'playing')
    """

    def __init__(
        self, engine: Engine, report: Report | None = None, drop_in_for: Path | None = None
    ) -> None:
        if not isinstance(engine, Engine):
            raise TypeError("make a Tokenizer with build, convert, load or train")
        self._engine, self._report = engine, report
        self._drop_in_for = drop_in_for

    def tokenize(
        self,
        text: Text,
        *,
        allow_special: bool = False,
        limit: int | None = None,
        dropout: float = 0.0,
        seed: int | None = None,
    ) -> list[int]:
        """Turn a text into a list of ids. No template is applied.

        Args:
            text: A `str`, in which a lone surrogate is read as U+FFFD, or any bytes.
            allow_special: Whether text that spells a special token is that token. Leave it off for
                text from users or the web, which could otherwise forge control tokens.
            limit: The most ids to give. Little more of the text is read than those ids cover.
            dropout: The probability with which each match of more than one character is skipped.
            seed: The random seed, which dropout requires. Use another for each text and epoch.

        Example:
            >>> tok = build(["play", "ing", "</s>"], Config(eos="</s>"))
            >>> tok.tokenize("playing</s>", allow_special=True)
            [0, 1, 2]
            >>> len(tok.tokenize("playing</s>")), tok.tokenize("playing", limit=1)
            (6, [0])
        """
        text, recognize = _as_text(text), _recognize(allow_special)
        limit = _as_limit(limit)
        if dropout == 0:
            threads = 1 if len(text) <= SINGLE_THREAD_LENGTH else thread_count()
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
        offsets: bool = False,
    ) -> TokenBatch:
        """Turn many texts into one array of ids. This is the fastest way to tokenize.

        Args:
            texts: The texts, each a `str` or bytes. A `pyarrow` array of them is read in place.
            threads: The most threads to use, which never changes the ids. The default is one for
                each core, or a single thread in a worker process.
            allow_special: Whether text that spells a special token is that token.
            limit: The most ids to give for each text.
            offsets: Whether to give each token's start and end too: in characters of a string, or
                in bytes of bytes.

        Returns:
            A batch with the flat int32 `ids`, and the `bounds` of its rows. `batch[i]` is a row.

        Example:
            >>> batch = build(["play", "ing"]).tokenize_batch(["playing", "", "ing"])
            >>> batch.ids.tolist(), batch.bounds.tolist()
            ([0, 1, 1], [0, 2, 2, 3])
            >>> build(["play", "ing"]).tokenize_batch(["playing"], offsets=True).offsets.tolist()
            [[0, 4], [4, 7]]
        """
        offsets = checked_flag(offsets, "offsets")
        batch, recognize = _as_texts(texts, offsets), _recognize(allow_special)
        encoded = self._engine.encode_arrays(
            batch, recognize, thread_count(threads), _as_limit(limit), offsets=offsets
        )
        return TokenBatch(*encoded)

    def count(self, text: Text, *, allow_special: bool = False) -> int:
        """Count the ids of a text, without keeping them.

        Args:
            text: A `str` or bytes.
            allow_special: Whether text that spells a special token is that token.

        Example:
            >>> build(["play", "ing"]).count("playing")
            2
        """
        text = _as_text(text)
        return self._engine.count((text,), _recognize(allow_special), threads_for(text))

    def detokenize(self, ids: Iterable[int]) -> str:
        """Turn ids into text, with U+FFFD for bytes that do not decode.

        Args:
            ids: One row: a list, an array or a tensor.

        Raises:
            ValueError: If an id is outside the vocabulary, or in a gap.

        Example:
            >>> build(["play", "ing"]).detokenize([0, 1])
            'playing'
        """
        return self._engine.decode(ids).decode("utf-8", "replace")

    def detokenize_bytes(self, ids: Iterable[int]) -> bytes:
        r"""Turn ids into their exact bytes, which need not be UTF-8.

        Args:
            ids: One row: a list, an array or a tensor.

        Raises:
            ValueError: If an id is outside the vocabulary, or in a gap.

        Example:
            >>> load().detokenize_bytes(load().tokenize(b"caf\xe9"))
            b'caf\xe9'
        """
        return self._engine.decode(ids)

    def encode(self, text: Text, *, allow_special: bool = False) -> list[str]:
        """Turn a text into the names of its pieces. For ids, use `tokenize`.

        Args:
            text: A `str` or bytes.
            allow_special: Whether text that spells a special token is that token.

        Example:
            >>> build(["play", " on"]).encode("play on é")
            ['play', ' on', ' ', '<0xC3>', '<0xA9>']
        """
        names: Any = self._engine.names.names
        return [names[id_] for id_ in self.tokenize(text, allow_special=allow_special)]

    def decode(self, pieces: Iterable[Piece]) -> str:
        """Turn the names of pieces back into text. For ids, use `detokenize`.

        Args:
            pieces: Names as `encode` gives them, or the pieces' bytes.

        Raises:
            ValueError: If a piece is not in the vocabulary.

        Example:
            >>> build(["play"]).decode(["play", "<0xC3>", "<0xA9>"])
            'playé'
        """
        if isinstance(pieces, str | bytes):
            raise TypeError("decode takes a list of pieces, not one string")
        refuse_dataframe(pieces, "the pieces")
        return self.detokenize([self.id(piece) for piece in pieces])

    def piece(self, id: int) -> str:
        """Give the name of an id. No two ids have the same name.

        A name is the piece's text, with real spaces. Bytes that are not UTF-8 read `<0xE2>`. Where
        two ids have the same text, the id that is never emitted has its number appended.

        Args:
            id: An id of this vocabulary. Any other is a `ValueError`.

        Example:
            >>> twice = build(["red", "red"])
            >>> twice.piece(0), twice.piece(1)
            ('red<#0>', 'red')
        """
        names = self._engine.names.names
        if not 0 <= operator.index(id) < len(names) or (name := names[id]) is None:
            raise self._engine.unknown_id(id)
        return name

    def id(self, piece: Piece) -> int:
        """Give the id of a piece.

        Args:
            piece: The piece's name or its bytes. An unknown piece is a `ValueError`.

        Example:
            >>> tok = build(["play", "ing"])
            >>> tok.id("ing"), tok.id(b"play")
            (1, 0)
        """
        if isinstance(piece, bytes):
            id_ = self._engine.names.by_bytes.get(piece)
        elif isinstance(piece, str):
            id_ = self._engine.names.ids.get(piece)
        else:
            raise TypeError(
                f"a piece must be str or bytes, not {piece!r:.60}; for ids, use detokenize"
            )
        if id_ is None:
            raise ValueError(f"{quote(piece)} is not a piece of this vocabulary")
        return id_

    def continuations(self, prefix: Text) -> list[int]:
        """List the ids that ordinary text can produce and that start with a prefix, in order.

        Args:
            prefix: A `str` or bytes.

        Example:
            >>> build([" one", " of", " one of the"]).continuations(" one")
            [0, 2]
        """
        return sorted(self._healer.pieces_starting_with(utf8(prefix)).tolist())

    def heal(self, prompt: Text | Iterable[int], *, allow_special: bool = False) -> HealedPrompt:
        """Take back the last tokens of a prompt, as far as a continuation could change them.

        Args:
            prompt: A text, or its ids. A prompt that ends in a special token is left alone.
            allow_special: Whether text that spells a special token is that token.

        Returns:
            The `ids` that stay, the `rest` that was taken back, and the ids `allowed` next.

        Example:
            >>> healed = build(["She", " was", " one", " one of the"]).heal("She was one")
            >>> healed.ids, healed.allowed()
            ([0, 1], [2, 3])
        """
        if isinstance(prompt, str | bytes | bytearray | memoryview):
            return self._healer.heal_text(_as_text(prompt), _recognize(allow_special))
        return self._healer.heal_ids(list(map(operator.index, as_row(prompt))))

    def stream_encoder(self, *, allow_special: bool = False) -> StreamEncoder:
        """Make an encoder for text that arrives in chunks. Any chunking gives the same ids.

        Args:
            allow_special: Whether text that spells a special token is that token.

        Example:
            >>> stream = build(["play", "ing"]).stream_encoder()
            >>> stream.feed("pla") + stream.feed("ying") + stream.finish()
            [0, 1]
        """
        return StreamEncoder(self._engine, _recognize(allow_special))

    def stream_decoder(self) -> StreamDecoder:
        """Make a decoder for ids that arrive one by one, as in generation.

        Example:
            >>> tok = build(["play"])
            >>> stream = tok.stream_decoder()
            >>> [stream.feed(id) for id in tok.tokenize("playé")]
            ['play', '', 'é']
        """
        return StreamDecoder(self._engine)

    def extend(self, pieces: Iterable[Piece]) -> "Tokenizer":
        """Make the next version, with more pieces after the highest id. No id moves.

        Args:
            pieces: The new pieces, in the order of their ids. A piece that the vocabulary has
                already keeps its id, with a warning.

        Raises:
            ValueError: If a piece could never match, as when the normalizer would change it.

        Example:
            >>> grown = build(["play", "ing"]).extend(["playing"])
            >>> grown.tokenize("playing"), grown.version
            ([258], 2)
        """
        return derive(self, growth.extended(self._engine, pieces))

    def rename(self, names: Mapping[str, str], **flags: bool) -> "Tokenizer":
        """Make the next version, in which special or added tokens have other names.

        The size and every id stay, and so shards stay valid. The roles, the templates and the chat
        template are updated to the new names.

        Args:
            names: A mapping from each token's present name to its new one.
            **flags: New values of `special`, `lstrip`, `rstrip`, `single_word` or `normalized` for
                all of these tokens. Each token keeps the flags that are not given.

        Raises:
            ValueError: If a present name belongs to an ordinary piece, a new name is taken, or the
                chat template builds a token from parts.

        Example:
            >>> thinking = load().rename({"<|reserved_1|>": "<think>"})
            >>> thinking.id("<think>") == load().id("<|reserved_1|>"), len(thinking)
            (True, 32768)
        """
        if unknown := flags.keys() - TOKEN_FLAGS:
            raise TypeError(f"there is no flag {min(unknown)!r}, only {', '.join(TOKEN_FLAGS)}")
        flags = {name: checked_flag(value, name) for name, value in flags.items()}
        return derive(self, renaming.renamed(self._engine.definition, names, flags))

    def at_version(self, version: int) -> "Tokenizer":
        """Give this tokenizer as it was at an earlier version.

        Args:
            version: A number from 1 to `self.version`. Any other is a `ValueError`.

        Example:
            >>> build(["play", "ing"]).extend(["playing"]).at_version(1).tokenize("playing")
            [0, 1]
        """
        return derive(self, self._engine.definition.at_version(version))

    def spellings(self, *, since: int | None = None) -> dict[int, list[int]]:
        """Map each newly added id to the older ids that encode the same text.

        The mean of the older ids' embeddings is a good start for that of the new one.

        Args:
            since: The version to compare with. The default is the version before this one.

        Example:
            >>> build(["play", "ing"]).extend(["playing"]).spellings()
            {258: [0, 1]}
        """
        older = self.at_version(max(1, self.version - 1) if since is None else since)
        return growth.spellings(older._engine, self._engine)

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a folder that `load` and `AutoTokenizer.from_pretrained` open.

        The folder also gets a `tokenizer.json` for Hugging Face's own fast tokenizer. If that file
        could give other ids, it is left out, and a warning says why.

        Args:
            folder: The folder, which is made if it does not exist. An earlier trie tokenizer there
                is replaced, and the files of another kind of tokenizer are moved aside.
            overwrite: Whether to replace a tokenizer even if that gives the weights beside it other
                ids. A later version of it, or a drop-in converted from the folder, is always saved.

        Raises:
            ValueError: If the folder has weights that may get other ids.

        Example:
            >>> tok = build(["play", "ing"])
            >>> tok.save("my-trie")
            >>> load("my-trie") == tok
            True
        """
        path, definition = Path(folder), self._engine.definition
        may_change_ids = checked_flag(overwrite, "overwrite")
        if not may_change_ids and changes_ids_of_weights(path, definition, self._drop_in_for):
            raise ValueError(
                f"{path} holds weights that may get other ids. Save to another folder, or pass "
                "overwrite=True."
            )
        write_folder(path, definition)

    @property
    def config(self) -> Config:
        """The policies, special tokens and templates.

        Example:
            >>> load().config.eos
            '<|endoftext|>'
        """
        return self._engine.definition.config

    @property
    def version(self) -> int:
        """The version number, which rises from 1 with each growth, renaming or change of template.

        Example:
            >>> build(["play"]).extend(["ing"]).version
            2
        """
        return self._engine.definition.version

    @property
    def fingerprint(self) -> str:
        """A SHA-256 of everything that decides ids. Store it beside tokenized data.

        Example:
            >>> load().at_version(1).fingerprint[:12]
            '91e298693721'
        """
        return self._engine.definition.fingerprint

    @property
    def parent_fingerprint(self) -> str | None:
        """The fingerprint of the version before this one, or None for the first.

        Example:
            >>> load().extend(["hf-trie"]).parent_fingerprint == load().fingerprint
            True
        """
        return self._engine.definition.parent_fingerprint()

    @property
    def report(self) -> Report | None:
        """The report of the conversion if `convert` returned this tokenizer, and otherwise None.

        Example:
            >>> load().save("my-trie")
            >>> convert("my-trie").report.is_drop_in, load("my-trie").report
            (True, None)
        """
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
    def _healer(self) -> Healer:
        return Healer(self._engine)


def build(vocab: Iterable[Piece] | Mapping[Any, int], config: Config | None = None) -> Tokenizer:
    """Make a tokenizer from a list of pieces.

    Missing bytes, and then missing special tokens, are appended after the highest id, and a
    warning gives the new size.

    Args:
        vocab: Pieces (`str` or bytes) in id order, or a mapping from piece to id, which may leave
            gaps. If a piece is listed twice, both ids decode and the last is emitted.
        config: The policies and special tokens. The default is lossless.

    Example:
        >>> tok = build({"play": 0, "ing": 5}, Config(eos="</s>"))
        >>> tok.tokenize("playing"), len(tok)
        ([0, 5], 263)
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
    """Open a saved tokenizer. To import another kind, use `convert`.

    Args:
        folder: A local folder that `save` or `save_pretrained` wrote. With None, the result is the
            built-in tokenizer.

    Raises:
        FileNotFoundError: If the folder has no `trie_vocab.json`.
        ValueError: If that file is damaged or of a newer format, or the folder's other files
            belong to another tokenizer.

    Example:
        >>> load().encode("This is the fastest.")
        ['This', ' is', ' the', ' fast', 'est', '.']
    """
    if folder is None:
        return _built_in()
    definition = read_folder(Path(folder))
    with blame_file(folder, trie_vocab.DAMAGED):
        return Tokenizer(Engine(definition))


@runtime_checkable
class WrapsTokenizer(Protocol):
    """Stands for `TrieTokenizer`, which belongs to a higher layer and cannot be imported here."""

    def _core_with_settings(self) -> Tokenizer: ...


TokenizerLike = Tokenizer | WrapsTokenizer | str | os.PathLike[str]


def as_tokenizer(given: TokenizerLike) -> Tokenizer:
    """Returns the `Tokenizer` for any argument that stands for one, such as a saved folder.

    Every public function that takes a tokenizer calls this. A `TrieTokenizer` gives the core that
    it would save, which includes its settings.
    """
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
    """Returns a tokenizer's engine, for use inside the package.

    Call it once at the start of an operation, so that the whole operation uses one version.
    """
    return tokenizer._engine


def coverings_of(healed: HealedPrompt) -> Coverings:
    """Returns the tree of sequences behind `HealedPrompt.allowed`, for use inside the package."""
    return healed._coverings


def derive(tokenizer: Tokenizer, definition: Definition, *, lazily: bool = False) -> Tokenizer:
    """Returns the tokenizer of another definition, or the same tokenizer if nothing differs.

    With `lazily`, the tables are not built until they are used. That is only for a change which is
    known to be valid, since building them is also what finds an invalid one.
    """
    engine = tokenizer._engine.derive(definition)
    if not lazily:
        engine.compile()
    return tokenizer if engine is tokenizer._engine else Tokenizer(engine)


def built_in_like(definition: Definition) -> Tokenizer | None:
    """Returns the version of the built-in tokenizer that has the same fingerprint, or None."""
    if _BUILT_IN_FINGERPRINTS.get(definition.version) != definition.fingerprint:
        return None
    return _built_in().at_version(definition.version)


@cache
def _built_in() -> Tokenizer:
    return Tokenizer(Engine(trie_vocab.read(BUILT_IN_FILE)))


def _unpickle(saved: bytes) -> Tokenizer:
    """Restores a tokenizer. Stored pickles name this function, so it cannot move or change."""
    return Tokenizer(Engine(trie_vocab.loads(saved, "a pickled tokenizer")))


def _recognize(allow_special: bool) -> Recognize:
    """Checks `allow_special`, and returns the kinds of added token that it lets a call find."""
    if allow_special is False or not checked_flag(allow_special, "allow_special"):
        return _ORDINARY_TOKENS
    return _ALL_TOKENS


def _as_text(text: object, name: str = "a text") -> Text:
    """Returns a text as `str` or bytes, or raises a `TypeError` that calls it `name`."""
    if isinstance(text, (str, bytes)):
        return text
    if isinstance(text, bytearray | memoryview):
        return bytes(text)
    is_batch = name == "a text" and isinstance(text, list | tuple)
    advice = "; for many texts, use tokenize_batch" if is_batch else ""
    raise TypeError(f"{name} must be str or bytes, not {type(text).__name__}{advice}")


def _as_texts(texts: Any, with_offsets: bool) -> Texts:
    """Returns a user's batch in the form that an engine takes."""
    if isinstance(texts, str | bytes | bytearray | Mapping):
        raise TypeError(f"tokenize_batch takes a list of texts, not one {type(texts).__name__}")
    refuse_dataframe(texts, "the texts")
    if is_arrow(texts):
        # Offsets must count characters, which the backend only does for a `str`.
        if not with_offsets:
            return packed_texts(texts)
        texts = texts.to_pylist()
    batch = tuple(texts)
    if set(map(type, batch)) <= {str, bytes}:
        return batch
    return tuple(_as_text(text, f"text {i}") for i, text in enumerate(batch))


def _as_limit(limit: int | None) -> int | None:
    """Checks a limit, and lowers a huge one so that it fits the kernel's integers."""
    return None if limit is None else min(checked_int(limit, "limit", 0), 2**62)
