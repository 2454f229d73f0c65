"""Defines `Imported`, which every format's reader returns."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from ..core.config import Config
from ..core.definition import Definition
from ..core.vocabulary import AddedToken, Vocabulary, checked_id, piece_bytes, quote
from ..formats.schema import check_settings

# A source's own algorithm takes a list of texts, and returns the ids of each.
SourceEncoder = Callable[[list[str]], list[list[int]]]

FUSED_UNKNOWNS = "one unknown token for a run of unknown characters (each gets its own)"


@dataclass
class Imported:
    """A source's vocabulary and rules, which each step of a conversion adds to or changes.

    Attributes:
        format: The name of the source's format, as the report shows it.
        pieces: The bytes of the piece at each id. None is a gap, or an added token that is no
            piece.
        added: The added tokens, by id.
        decode_only: The ids of the pieces that decode, but are never emitted.
        presumed_special: The ids that are special only because they have a usual name, such as
            `[CLS]`. A folder's config can make them ordinary again.
        added_without_flags: The texts of the added tokens that only added_tokens.json lists. That
            file gives no flags, so theirs are inferred.
        config: The fields of `Config`.
        settings: The options for `TrieTokenizer`.
        kind: How much the file says. It holds only pieces ("bare"), a SentencePiece model's rules
            ("sentencepiece"), or every step of a tokenizer.json ("pipeline").
        is_exact: Whether the source is greedy itself, and all of its rules so far were carried
            over. A drop-in requires this.
        appended: How many of the last ids belong to tokens that the source gave no id.
        family: The short name of the tokenizer class that the folder names, such as "bert".
        ends_text_at_0: Whether the source's models end a text with id 0, which its file omits.
        has_denormalizer: Whether the source rewrites decoded text to undo its normalizer.
        stock_vocab: For a greedy source, the names and ids in its `tokenizers` model.
        notes: What was assumed, for the report.
        warnings: What may be wrong with the source, for the report.
        not_honoured: The source's rules that were left out, for the report.
        load_encoder: A function that loads the source's own algorithm for comparison, or else the
            reason why there is none.
        definition: The source's definition, if it is a trie tokenizer already.
    """

    format: str
    pieces: list[bytes | None]
    added: dict[int, AddedToken] = field(default_factory=dict)
    decode_only: set[int] = field(default_factory=set)
    presumed_special: set[int] = field(default_factory=set)
    added_without_flags: set[str] = field(default_factory=set)
    config: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    kind: Literal["bare", "sentencepiece", "pipeline"] = "bare"
    is_exact: bool = False
    appended: int = 0
    family: str = ""
    ends_text_at_0: bool = False
    has_denormalizer: bool = False
    stock_vocab: dict[str, int] | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    not_honoured: list[str] = field(default_factory=list)
    load_encoder: Callable[[], SourceEncoder] | str = "the file holds no algorithm to compare with"
    definition: Definition | None = None

    def cannot_honour(self, part: str) -> None:
        """Records that `part`, a rule of the source, was left out, so the result is no drop-in."""
        self.not_honoured.append(part)
        self.is_exact = False

    def warn_of_truncation(self, evidence: str) -> None:
        """Warns that the file may be truncated, so the result is no drop-in."""
        self.warnings.append(f"{evidence}: it may be cut short.")
        self.is_exact = False

    def content(self, id_: int) -> bytes | None:
        """Returns the bytes of the added token or piece at `id_`, or None if there is neither."""
        if id_ in self.added:
            return piece_bytes(self.added[id_].text)
        return self.pieces[id_] if 0 <= id_ < len(self.pieces) else None

    def find(self, text: str) -> int | None:
        """Returns the id of the added token with this text, or else of the last such piece."""
        for id_, token in self.added.items():
            if token.text == text:
                return id_
        data = piece_bytes(text)
        if data not in self.pieces:
            return None
        return len(self.pieces) - 1 - self.pieces[::-1].index(data)

    def add_token(self, token: AddedToken, id_: int | None = None) -> None:
        """Adds `token` at `id_`, in place of any piece that has other bytes.

        Without an id, the token takes the id that its text has already, or else a new one at the
        end.
        """
        id_ = self.find(token.text) if id_ is None else id_
        if id_ is None:
            id_ = len(self.pieces)
            self.appended += 1
        id_ = checked_id(id_, quote(token.text))
        self.pieces += [None] * (id_ + 1 - len(self.pieces))
        if id_ in self.added and self.added[id_].text != token.text:
            raise ValueError(
                f"{quote(self.added[id_].text)} and {quote(token.text)} both have the id {id_}"
            )
        if self.pieces[id_] != piece_bytes(token.text):
            self.pieces[id_] = None
        self.added[id_] = token
        self.presumed_special.discard(id_)

    def place_end_of_text(self, name: str | None) -> None:
        """Fills id 0 with the end-of-text token, if the source's file leaves that token out.

        The token is called `name` if no other id has that text, and `<|endoftext|>` otherwise.
        """
        if self.ends_text_at_0:
            if self.content(0) is None:
                is_new = isinstance(name, str) and name and self.find(name) is None
                self.add_token(AddedToken(str(name) if is_new else "<|endoftext|>"), 0)
            if not self.config.get("eos") and 0 in self.added:
                self.config["eos"] = self.added[0].text

    def reserve(self, size: int) -> None:
        """Pads the pieces with gaps up to `size`, so that unusable last ids stay taken."""
        self.pieces += [None] * (checked_id(size - 1, "the last piece") + 1 - len(self.pieces))

    def presume_special(self, texts: Iterable[str]) -> None:
        """Marks each of `texts` that the vocabulary has as special, pending the folder's config."""
        for text in texts:
            if (id_ := self.find(text)) is not None and id_ not in self.added:
                self.add_token(AddedToken(text), id_)
                self.presumed_special.add(id_)

    def check_added_ids(self) -> None:
        """Leaves the source exact only if `tokenizers` gives its added tokens the same ids.

        That library ignores the ids that files list, and numbers added tokens itself.
        """
        if not self.is_exact or self.stock_vocab is None:
            return
        import tokenizers

        stock = tokenizers.Tokenizer(tokenizers.models.WordLevel(self.stock_vocab, unk_token=""))
        texts = {id_: token.text for id_, token in sorted(self.added.items())}
        stock.add_tokens(list(texts.values()))
        for id_, text in texts.items():
            if (stock_id := stock.token_to_id(text)) != id_:
                self.cannot_honour(
                    f"the id {stock_id} that the stock class gives {quote(text)}, "
                    f"which is {id_} here"
                )
                return

    def check(self) -> None:
        """Validates the vocabulary, config and settings while the file to blame is still known."""
        self.vocabulary()
        Config(**self.config)
        check_settings(self.settings)

    def vocabulary(self) -> Vocabulary:
        return Vocabulary(tuple(self.pieces), dict(self.added), frozenset(self.decode_only))


def stock_encoder(stock: Any) -> SourceEncoder:
    """Wraps a `tokenizers.Tokenizer` to encode without truncation, padding or templates."""
    stock.no_truncation()
    stock.no_padding()
    return lambda texts: [stock.encode(text, add_special_tokens=False).ids for text in texts]
