"""Defines `Config`, which holds a tokenizer's policies, special tokens and templates."""

import base64
import dataclasses
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self, TypeVar

from ..support.errors import checked_int, refuse_dataframe

ROLES = ("bos", "eos", "pad", "unk", "mask")
# These fields decide how ordinary text is cut into pieces.
POLICIES = ("match", "normalization", "lowercase", "fallback", "add_prefix_space", "wordpiece")
UNICODE_FORMS = ("nfc", "nfkc", "nfd", "nfkd")
SEQUENCES = ("$A", "$B")  # In a template, these stand for the first and the second text.

# Each item is a special token's text, "$A" or "$B", and its token type.
Template = tuple[tuple[str, int], ...]
TemplateLike = str | Sequence[str | tuple[str, int]]
Part = TypeVar("Part")


@dataclass(frozen=True, kw_only=True)
class BertNormalization:
    """The options of BERT's normalizer.

    Attributes:
        clean_text: Whether to remove control characters, and turn all whitespace into spaces.
        split_cjk: Whether to put a space on each side of a CJK ideograph.
        strip_accents: Whether to remove accents. With None, it follows `Config.lowercase`.
    """

    clean_text: bool = True
    split_cjk: bool = True
    strip_accents: bool | None = None

    def __post_init__(self) -> None:
        _check_choices(self, clean_text=(True, False), split_cjk=(True, False))
        _check_choices(self, strip_accents=(True, False, None))


@dataclass(frozen=True, kw_only=True)
class SentencePieceNormalization:
    """The normalizer of a SentencePiece model.

    Attributes:
        character_map: The model's precompiled replacements, or no bytes if it has none.
        collapse_spaces: Whether a run of spaces becomes one, and a text loses those at its ends.
    """

    character_map: bytes = field(default=b"", repr=False)
    collapse_spaces: bool = True

    def __post_init__(self) -> None:
        _check_choices(self, collapse_spaces=(True, False))
        size = int.from_bytes(self.character_map[:4], "little")
        if self.character_map and (size % 4 or not 0 < size <= len(self.character_map) - 4):
            raise ValueError("the SentencePiece character map is damaged")


@dataclass(frozen=True, kw_only=True)
class WordRule:
    """The WordPiece rule: text is split into words, and a word not wholly matched is unknown.

    Attributes:
        prefix: What a piece starts with if it continues a word.
        max_word_length: A word of more characters than this is unknown.
        split: Which characters end a word, besides whitespace.
        tidy: Whether decoding drops the space before punctuation and contractions.
    """

    prefix: str = "##"
    max_word_length: int = 100
    split: Literal["bert", "whitespace", "word-characters"] = "bert"
    tidy: bool = True

    def __post_init__(self) -> None:
        _check_choices(self, split=("bert", "whitespace", "word-characters"), tidy=(True, False))
        if not isinstance(self.prefix, str):
            raise TypeError(f"the WordPiece prefix must be a str, not {self.prefix!r}")
        if type(self.max_word_length) is not int or not 0 <= self.max_word_length < 2**63:
            raise ValueError(f"max_word_length must be a count, not {self.max_word_length!r}")


class PlacedTokens(tuple[str, ...]):
    """The texts of special tokens, together with the ids that the user asked for some of them.

    `Definition.create` puts the tokens at those ids, and its config then holds a plain tuple.
    """

    ids: dict[str, int]

    def __repr__(self) -> str:
        return repr({text: self.ids.get(text) for text in self})


def given_ids(config: "Config | None") -> dict[str, int]:
    """Returns the ids that the user asked for in `special_tokens`, by the token's text."""
    if config is None:
        return {}
    return getattr(config.special_tokens, "ids", {})


@dataclass(frozen=True, kw_only=True)
class Config:
    """Say how text becomes ids. It is immutable, and the default is lossless.

    Args:
        match: "codepoint" matches only pieces of whole code points. "byte" lets pieces that are
            not valid UTF-8 match too.
        normalization: "none", "nfc", "nfkc", "nfd", "nfkd", "bert", or a converted model's rule.
        lowercase: Whether to lowercase after normalization. With "bert" it strips accents too.
        fallback: What unmatched text becomes: its "bytes", or with "unk" the unknown token.
        add_prefix_space: Whether a text gets a space at its start, which decoding removes.
        special_tokens: The texts of the special tokens, or a mapping from each text to its id, in
            which None means any id. A token that a role or a template names need not be listed.
        bos: The text of the token that begins a text.
        eos: The text of the token that ends a text.
        pad: The text of the padding token.
        unk: The text of the unknown token.
        mask: The text of the mask token.
        template: What `TrieTokenizer` puts around a text, such as "[CLS] $A [SEP]". ":1" after an
            item sets its token type. It can also be a list of items, or of (item, type).
        pair_template: The template for a pair of texts, "$A" and "$B". By default it is `template`
            twice.
        wordpiece: True for BERT's rule for words, or a dict of `prefix`, `max_word_length`,
            `split` and `tidy`. It needs `fallback="unk"`.

    Example:
        >>> config = Config(lowercase=True, eos="</s>", template="<s> $A")
        >>> config.special_tokens, build(["play"], config).encode("PLAY")
        (('</s>', '<s>'), ['play'])
    """

    match: Literal["codepoint", "byte"] = "codepoint"
    normalization: str | BertNormalization | SentencePieceNormalization = "none"
    lowercase: bool = False
    fallback: Literal["bytes", "unk"] = "bytes"
    add_prefix_space: bool = False
    special_tokens: Collection[str] = ()
    bos: str | None = None
    eos: str | None = None
    pad: str | None = None
    unk: str | None = None
    mask: str | None = None
    template: TemplateLike = "$A"
    pair_template: TemplateLike | None = None
    wordpiece: bool | Mapping[str, Any] | WordRule = False

    def __post_init__(self) -> None:
        _check_choices(self, match=("codepoint", "byte"), fallback=("bytes", "unk"))
        _check_choices(self, lowercase=(True, False), add_prefix_space=(True, False))
        if not isinstance(self.normalization, BertNormalization | SentencePieceNormalization):
            _check_choices(self, normalization=("none", *UNICODE_FORMS, "bert"))
        # Each value is put in one canonical form, so that equal policies compare and save as equal.
        if self.normalization == BertNormalization():
            self._set("normalization", "bert")
        if self.wordpiece is not False and not isinstance(self.wordpiece, WordRule):
            fields = {} if self.wordpiece is True else self.wordpiece
            self._set("wordpiece", _construct(WordRule, fields))
        self._set("template", _parse_template(self.template, "template", ["$A"]))
        if self.pair_template is not None:
            pair = _parse_template(self.pair_template, "pair_template", ["$A", "$B"])
            self._set("pair_template", pair)
        self._set("special_tokens", self._gather_special_tokens())
        if self.fallback == "unk" and self.unk is None:
            raise ValueError('fallback="unk" needs an unknown token: set unk, such as unk="<unk>"')
        if self.wordpiece and (self.fallback != "unk" or self.match != "codepoint"):
            raise ValueError('wordpiece needs fallback="unk" and match="codepoint"')
        if self.wordpiece and self.add_prefix_space:
            raise ValueError("wordpiece splits at spaces, so add_prefix_space would do nothing")

    def __eq__(self, other: object) -> bool:
        # The generated method would compare the special tokens as tuples, without their ids.
        if not isinstance(other, Config):
            return NotImplemented
        return vars(self) == vars(other) and given_ids(self) == given_ids(other)

    def __hash__(self) -> int:
        values = (getattr(self, each.name) for each in dataclasses.fields(self))
        return hash((*values, frozenset(given_ids(self).items())))

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    def _gather_special_tokens(self) -> tuple[str, ...]:
        """Returns the listed special tokens, and then any others that a role or template names."""
        listed = self.special_tokens
        refuse_dataframe(listed, "special_tokens")
        if isinstance(listed, str | bytes | set | frozenset) or not isinstance(listed, Iterable):
            raise TypeError(f"special_tokens must be a list of str, not {listed!r}")
        roles = [getattr(self, role) for role in ROLES if getattr(self, role) is not None]
        in_templates = [text for items in templates(self) for text, _ in items]
        tokens = [*listed, *roles, *(text for text in in_templates if text not in SEQUENCES)]
        for token in tokens:
            if not isinstance(token, str) or not token:
                raise ValueError(f"a special token must be a str that is not empty, not {token!r}")
        ids = listed if isinstance(listed, Mapping) else given_ids(self)
        if not (ids := {text: id_ for text, id_ in ids.items() if id_ is not None}):
            return tuple(dict.fromkeys(tokens))
        placed = PlacedTokens(dict.fromkeys(tokens))
        placed.ids = {
            text: checked_int(id_, f"the id of {text!r:.60}", 0) for text, id_ in ids.items()
        }
        return placed

    def replace(self, **fields: Any) -> Self:
        """Make a copy with some fields changed.

        Args:
            **fields: Any of the fields that `Config` takes.

        Example:
            >>> Config(eos="</s>").replace(pad="<pad>").special_tokens
            ('</s>', '<pad>')
        """
        return _construct(type(self), vars(self) | fields)


def templates(config: Config) -> tuple[Template, Template]:
    """Returns the single and pair templates. By default a pair is the single template twice."""
    single: Template = config.template  # type: ignore[assignment]
    second = tuple(("$B" if text == "$A" else text, 1) for text, _ in single)
    return single, config.pair_template or single + second  # type: ignore[return-value]


def template_start(config: Config) -> str | None:
    """Returns the token that the single template puts first, or None if the text comes first."""
    first, _ = templates(config)[0][0]
    return None if first == "$A" else first


def word_rule(config: Config) -> WordRule | None:
    """Returns the WordPiece rule, or None outside WordPiece mode."""
    return config.wordpiece if isinstance(config.wordpiece, WordRule) else None


def bert_options(config: Config) -> BertNormalization:
    """Returns the options of BERT's normalizer. The plain name "bert" stands for the defaults."""
    kind = config.normalization
    return kind if isinstance(kind, BertNormalization) else BertNormalization()


def id_rules(config: Config) -> dict[str, Any]:
    """Returns the fields of a config that decide the ids of a text, apart from the templates."""
    unk = config.unk if config.fallback == "unk" else None
    return {**fields_of(config, *POLICIES), "unk": unk}


def fields_of(value: object, *names: str) -> dict[str, Any]:
    """Returns the named attributes as a dict.

    Callers list the keys that they store, so that a new field of a class cannot change a file
    format unnoticed.
    """
    return {name: getattr(value, name) for name in names}


def config_to_json(config: Config) -> dict[str, Any]:
    """Returns a config as the vocabulary file stores it. `config_from_json` reads it back."""
    fields = fields_of(config, *POLICIES, "special_tokens", *ROLES, "template", "pair_template")
    if rule := word_rule(config):
        fields["wordpiece"] = fields_of(rule, "prefix", "max_word_length", "split", "tidy")
    match config.normalization:
        case BertNormalization() as bert:
            options = fields_of(bert, "clean_text", "split_cjk", "strip_accents")
            fields["normalization"] = {"kind": "bert", **options}
        case SentencePieceNormalization(character_map=data, collapse_spaces=collapses):
            options = {
                "character_map": base64.b64encode(data).decode(),
                "collapse_spaces": collapses,
            }
            fields["normalization"] = {"kind": "sentencepiece", **options}
    return fields


def config_from_json(fields: Mapping[str, Any]) -> Config:
    normalization = fields.get("normalization", "none")
    match normalization:
        case {"kind": "bert", **options}:
            normalization = _construct(BertNormalization, options)
        case {"kind": "sentencepiece", "character_map": str(encoded), **options}:
            decoded = {"character_map": base64.b64decode(encoded, validate=True)}
            normalization = _construct(SentencePieceNormalization, options | decoded)
    return _construct(Config, {**fields, "normalization": normalization})


def _construct(kind: type[Part], fields: Any) -> Part:
    """Calls a dataclass with a mapping of fields, and lists the valid ones if a name is wrong."""
    if not isinstance(fields, Mapping):
        raise TypeError(f"expected the fields of {kind.__name__}, not {fields!r}")
    known = [each.name for each in dataclasses.fields(kind)]  # type: ignore[arg-type]
    for name in fields:
        if name not in known:
            raise TypeError(f"{name!r} is not a field of {kind.__name__}: use {', '.join(known)}")
    return kind(**fields)


def _check_choices(owner: object, **choices: tuple[object, ...]) -> None:
    """Raises unless each named attribute is one of its choices, so that 1 is not taken for True."""
    for name, allowed in choices.items():
        value = getattr(owner, name)
        if not any(isinstance(value, type(choice)) and value == choice for choice in allowed):
            raise ValueError(f"{name} must be {' or '.join(map(repr, allowed))}, not {value!r}")


def _parse_template(template: TemplateLike, name: str, sequences: list[str]) -> Template:
    """Returns a template as (text, token type) items, in which each of `sequences` occurs once."""
    items = []
    for item in template.split() if isinstance(template, str) else template:
        match item:
            case str() if typed := re.fullmatch(r"(.+):([0-9]{1,4})", item, re.DOTALL):
                items.append((typed[1], int(typed[2])))
            case str():
                items.append((item, 0))
            case (str(text), int(token_type)) if 0 <= token_type < 10_000:
                items.append((text, int(token_type)))
            case _:
                raise ValueError(f"{name} has {item!r}: expected a token, or (token, type)")
    if sorted(text for text, _ in items if text in SEQUENCES) != sequences:
        raise ValueError(f"{name} must hold {' and '.join(sequences)}, once: got {template!r}")
    return tuple(items)
