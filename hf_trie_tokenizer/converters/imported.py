"""What a format's reader returns."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from ..core.config import Config
from ..core.definition import Definition
from ..core.vocabulary import AddedToken, Vocabulary, brief, checked_id, piece_bytes
from ..formats.schema import check_settings

SourceEncoder = Callable[[list[str]], list[list[int]]]

FUSED_UNKNOWNS = "one unknown token for a run of unknown characters (each gets its own)"


@dataclass
class Imported:
    format: str
    pieces: list[bytes | None]
    added: dict[int, AddedToken] = field(default_factory=dict)
    decode_only: set[int] = field(default_factory=set)
    presumed: set[int] = field(default_factory=set)  # Special by their usual names alone.
    # The texts of the added tokens that only added_tokens.json lists, a file that has no flags.
    added_without_flags: set[str] = field(default_factory=set)
    config: dict[str, Any] = field(default_factory=dict)  # `Config` fields.
    settings: dict[str, Any] = field(default_factory=dict)  # Options for `TrieTokenizer`.
    # How much the file says: pieces alone, a SentencePiece model's rules, or every stock step.
    kind: Literal["bare", "sentencepiece", "pipeline"] = "bare"
    is_exact: bool = False  # The source is greedy itself, and all of its rules were carried over.
    appended: int = 0  # How many of the last ids are for tokens that the source gave no id.
    family: str = ""  # Of the tokenizer class that its folder names.
    ends_text_at_0: bool = False  # The file leaves out the id 0, with which its models end a text.
    has_denormalizer: bool = False  # The source rewrites decoded text, to undo its normalizer.
    # A greedy source has these names in its stock model, which numbers added tokens after them.
    stock_vocab: dict[str, int] | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    not_honoured: list[str] = field(default_factory=list)
    # Loads the source's own algorithm, to compare with. Or else, why there is none.
    load_encoder: Callable[[], SourceEncoder] | str = "the file holds no algorithm to compare with"
    definition: Definition | None = None  # Where the source is a trie tokenizer already.

    def cannot_honour(self, part: str) -> None:
        self.not_honoured.append(part)
        self.is_exact = False

    def may_be_cut(self, evidence: str) -> None:
        self.warnings.append(f"{evidence}: it may be cut short.")
        self.is_exact = False

    def content(self, id_: int) -> bytes | None:
        if id_ in self.added:
            return piece_bytes(self.added[id_].text)
        return self.pieces[id_] if 0 <= id_ < len(self.pieces) else None

    def find(self, text: str) -> int | None:
        for id_, token in self.added.items():
            if token.text == text:
                return id_
        data = piece_bytes(text)
        return len(self.pieces) - 1 - self.pieces[::-1].index(data) if data in self.pieces else None

    def add_token(self, token: AddedToken, id_: int | None = None) -> None:
        """At `id_`, or where the text is already, or else at the end."""
        id_ = self.find(token.text) if id_ is None else id_
        self.appended += id_ is None
        id_ = len(self.pieces) if id_ is None else id_
        id_ = checked_id(id_, brief(token.text))
        self.pieces += [None] * (id_ + 1 - len(self.pieces))
        if id_ in self.added and self.added[id_].text != token.text:
            raise ValueError(
                f"{brief(self.added[id_].text)} and {brief(token.text)} both have the id {id_}"
            )
        if self.pieces[id_] != piece_bytes(token.text):
            self.pieces[id_] = None
        self.added[id_] = token
        self.presumed.discard(id_)

    def place_end_of_text(self, name: str | None) -> None:
        if self.ends_text_at_0:
            if self.content(0) is None:
                is_new = isinstance(name, str) and name and self.find(name) is None
                self.add_token(AddedToken(str(name) if is_new else "<|endoftext|>"), 0)
            if not self.config.get("eos") and 0 in self.added:
                self.config["eos"] = self.added[0].text

    def reserve(self, size: int) -> None:
        """Keeps the last ids of the source, where their pieces cannot be used."""
        self.pieces += [None] * (checked_id(size - 1, "the last piece") + 1 - len(self.pieces))

    def presume_special(self, texts: Iterable[str]) -> None:
        """Those of `texts` that the vocabulary has. A folder's config can say otherwise."""
        for text in texts:
            if (id_ := self.find(text)) is not None and id_ not in self.added:
                self.add_token(AddedToken(text), id_)
                self.presumed.add(id_)

    def check_added_ids(self) -> None:
        """Lets `tokenizers` number the added tokens, since it ignores the ids that files list."""
        if not self.is_exact or self.stock_vocab is None:
            return
        import tokenizers

        stock = tokenizers.Tokenizer(tokenizers.models.WordLevel(self.stock_vocab, unk_token=""))
        texts = {id_: token.text for id_, token in sorted(self.added.items())}
        stock.add_tokens(list(texts.values()))
        for id_, text in texts.items():
            if (stock_id := stock.token_to_id(text)) != id_:
                self.cannot_honour(
                    f"the id {stock_id} that the stock class gives {brief(text)}, "
                    f"which is {id_} here"
                )
                return

    def check(self) -> None:
        """Raise now, while it is known which file is to blame."""
        self.vocabulary()
        Config(**self.config)
        check_settings(self.settings)

    def vocabulary(self) -> Vocabulary:
        return Vocabulary(tuple(self.pieces), dict(self.added), frozenset(self.decode_only))


def stock_encoder(stock: Any) -> SourceEncoder:
    """For a `tokenizers.Tokenizer`."""
    stock.no_truncation()
    stock.no_padding()
    return lambda texts: [stock.encode(text, add_special_tokens=False).ids for text in texts]
