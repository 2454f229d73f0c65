"""The core and the special tokens of a `TrieTokenizer`, as one immutable value."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

import tokenizers

from ..core.config import ROLES, templates
from ..core.vocabulary import AddedToken
from ..formats.policy_options import with_template_end
from ..formats.renaming import renamed_between
from ..tokenizer import Tokenizer, derive, engine_of
from .foreign_names import foreign_meanings
from .stock_backend import read_only_backend
from .typed_tokens import ChatRules


class State:
    """A call reads one state, and a change makes another, so threads can share a tokenizer.

    Attributes:
        core: The `Tokenizer`, whose config has the same roles as `named`.
        engine: The core's engine.
        named: The text of each special token that has an attribute, such as `eos_token`, or None.
        extra: The texts of the other special tokens.
        calls: The calls that have been resolved under this state, by their keywords. Setting any
            attribute of the tokenizer replaces its state, so none of them can go stale.
        chat_rules: What was learned about each chat template, which no attribute bears on.
    """

    def __init__(
        self, core: Tokenizer, named: Mapping[str, str | None], extra: tuple[str, ...] = ()
    ) -> None:
        self.core, self.engine, self.named, self.extra = core, engine_of(core), named, extra
        self.calls: dict[object, Any] = {}
        self.chat_rules: dict[object, ChatRules] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        # `datasets` hashes a tokenizer's attributes, and the hash must not depend on past use.
        return State, (self.core, self.named, self.extra)

    def without_calls(self) -> "State":
        state = object.__new__(State)
        state.__dict__ = self.__dict__ | {"calls": {}}
        return state

    @cached_property
    def names(self) -> list[str | None]:
        return self.engine.names.names

    @cached_property
    def ids(self) -> dict[str, int]:
        return self.engine.names.ids

    @cached_property
    def added_ids(self) -> dict[str, int]:
        return self.engine.added_ids

    @cached_property
    def decode(self) -> Callable[[Any, bool], str]:
        return self.engine.text_decoder()

    @cached_property
    def size(self) -> int:
        return len(self.core)

    @cached_property
    def size_without_added(self) -> int:
        """Counts every id but those that `add_tokens` appended."""
        definition, size = self.engine.definition, self.size
        first_size = definition.ancestors[0].size if definition.ancestors else size
        while size > first_size and definition.vocabulary.pieces[size - 1] is None:
            size -= 1
        return size

    @cached_property
    def special_texts(self) -> tuple[str, ...]:
        texts = (text for text in (*self.named.values(), *self.extra) if text is not None)
        return tuple(dict.fromkeys(texts))

    @cached_property
    def special_tokens_map(self) -> dict[str, str]:
        return {name: text for name, text in self.named.items() if text is not None}

    @cached_property
    def added_tokens(self) -> dict[int, tuple[str, dict[str, bool]]]:
        """Has the text and the flags of each added token, in the order of their ids."""
        added = sorted(self.engine.definition.vocabulary.added.items())
        return {id_: (token.text, _needed_flags(token)) for id_, token in added}

    @cached_property
    def template_sizes(self) -> tuple[int, int]:
        """Counts the special tokens that the templates add to one text, and to a pair."""
        single, pair = templates(self.core.config)
        return len(single) - 1, len(pair) - 2

    @cached_property
    def template_ends(self) -> tuple[bool, bool]:
        """Says whether the template starts with the `bos_token`, and ends with the `eos_token`."""
        single, _ = templates(self.core.config)
        return single[0][0] == self.named["bos_token"], single[-1][0] == self.named["eos_token"]

    @cached_property
    def stock_backend(self) -> tokenizers.Tokenizer:
        return read_only_backend(self.engine)

    def id_of(self, name: str | None) -> int | None:
        """Also reads names as other tokenizers spell them. An unknown one gets the unknown id."""
        engine = self.engine
        if (id_ := engine.find(name)) is not None or name is None:
            return id_
        ids = map(engine.names.by_bytes.get, foreign_meanings(name, engine.definition.config))
        return next((id_ for id_ in ids if id_ is not None), engine.find(self.named["unk_token"]))

    def core_token(self, token: object, special: bool) -> AddedToken:
        """Reads a token as transformers' methods take it. A known text keeps its flags."""
        if isinstance(token, tokenizers.AddedToken):
            flags = (token.single_word, token.lstrip, token.rstrip, token.normalized)
            return AddedToken(token.content, token.special or special, *flags)
        if not isinstance(token, str):
            raise TypeError(f"a token must be a str or an AddedToken, not {token!r:.60}")
        if (id_ := self.engine.added_ids.get(token)) is None:
            return AddedToken(token, special=special, normalized=not special)
        known = self.engine.definition.vocabulary.added[id_]
        return known if known.special or not special else dataclasses.replace(known, special=True)

    def changed(
        self,
        tokens: Iterable[AddedToken] = (),
        named: Mapping[str, str | None] | None = None,
        extra: Iterable[str] | None = None,
    ) -> "State":
        """Gives the state with these added tokens too, and with these special tokens instead."""
        engine, old, tokens = self.engine, self.engine.definition, list(tokens)
        vocabulary, named = old.vocabulary, {**self.named, **(named or {})}
        if any(vocabulary.added.get(engine.added_ids.get(t.text, -1)) != t for t in tokens):
            prefix_space = old.config.add_prefix_space
            vocabulary = vocabulary.with_tokens(tokens, prefix_space=prefix_space, expect_more=True)
            for token in tokens:
                engine.matched_text(token)

        # The core gives a role only to a token that is special.
        special = {*old.config.special_tokens, *(token.text for token in tokens if token.special)}
        texts = {role: named[f"{role}_token"] for role in ROLES}
        roles = {role: text if text in special else None for role, text in texts.items()}
        if old.config.fallback == "unk":
            del roles["unk"]  # Like a stock model's, it stays whatever the attribute says.

        core = self.core
        if vocabulary is not old.vocabulary or not roles.items() <= vars(old.config).items():
            core = derive(core, old.changed(vocabulary, **roles), lazily=True)
        return State(core, named, self.extra if extra is None else tuple(extra))

    def with_template_end(self, role: str, wanted: bool) -> "State":
        token = self.named[f"{role}_token"]
        definition = with_template_end(self.engine.definition, role, token, wanted)
        return State(derive(self.core, definition), self.named, self.extra).changed()

    def with_core(self, core: Tokenizer) -> "State":
        """Gives the state of another core, with the special tokens that this core has too."""
        old, engine = self.core.config, engine_of(core)
        new_names = renamed_between(self.engine.definition, engine.definition)
        named = {name: text and new_names.get(text, text) for name, text in self.named.items()}
        for role in ROLES:
            text = getattr(core.config, role)
            if text and (text != getattr(old, role) or named[f"{role}_token"] is None):
                named[f"{role}_token"] = text
        # A token that the new core lacks would have no id.
        named = {name: None if engine.find(text) is None else text for name, text in named.items()}

        # A renaming can also make a token ordinary.
        made_ordinary = set(new_names.values()).difference(core.config.special_tokens)
        renamed = (new_names.get(text, text) for text in self.extra)
        extra = [text for text in renamed if text in engine.added_ids and text not in made_ordinary]
        seen = {*old.special_tokens, *named.values(), *extra}
        extra += [text for text in core.config.special_tokens if text not in seen]
        return State(core, named, tuple(extra))


def _needed_flags(token: AddedToken) -> dict[str, bool]:
    """Leaves out the flags that are off by default, since `tokenizers` takes long over each."""
    return {name: value for name, value in token.flags().items() if value or name == "normalized"}
