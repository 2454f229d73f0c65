"""Defines `State`, which holds the core and the special tokens of a `TrieTokenizer`."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

import tokenizers

from ..core.config import ROLES, templates
from ..core.vocabulary import AddedToken
from ..formats.policy_options import with_bos_or_eos_in_template
from ..formats.renaming import renamed_between
from ..tokenizer import Tokenizer, derive, engine_of
from .foreign_names import foreign_meanings
from .stock_backend import read_only_backend
from .typed_tokens import ChatRules


class State:
    """An immutable snapshot of a tokenizer's core and special tokens, with caches derived from it.

    A call reads one state, and a change builds a new one. That is why threads can share a
    tokenizer.

    Attributes:
        core: The `Tokenizer`. Its config has the roles in `named` whose tokens are special.
        engine: The core's engine.
        named: Maps each special-token attribute, such as `eos_token`, to its text or to None.
        extra: The texts of the special tokens that have no attribute of their own.
        calls: A cache from a call's keywords to its `ResolvedCall`. Setting any attribute of the
            tokenizer installs a state in which this cache is empty, so no entry can go stale.
        chat_rules: A cache from a chat template and `chat_control_tokens` to their `ChatRules`.
            These depend on no other attribute, so `without_calls` keeps them.
    """

    def __init__(
        self, core: Tokenizer, named: Mapping[str, str | None], extra: tuple[str, ...] = ()
    ) -> None:
        self.core, self.engine, self.named, self.extra = core, engine_of(core), named, extra
        self.calls: dict[object, Any] = {}
        self.chat_rules: dict[object, ChatRules] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        # Leave out the caches. `datasets` hashes a tokenizer's pickled attributes, and the hash
        # must not depend on how the tokenizer has been used.
        return State, (self.core, self.named, self.extra)

    def without_calls(self) -> "State":
        """Returns a copy whose cache of calls is empty, and which shares all other caches."""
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
        """The number of ids, without those that `add_tokens` appended at the end."""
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
        """Maps the id of each added token to its text and its flags, in the order of the ids."""
        added = sorted(self.engine.definition.vocabulary.added.items())
        return {id_: (token.text, _needed_flags(token)) for id_, token in added}

    @cached_property
    def template_sizes(self) -> tuple[int, int]:
        """The numbers of special tokens that the templates add to one text and to a pair."""
        single, pair = templates(self.core.config)
        return len(single) - 1, len(pair) - 2

    @cached_property
    def template_ends(self) -> tuple[bool, bool]:
        """Whether the template starts with `bos_token`, and whether it ends with `eos_token`."""
        single, _ = templates(self.core.config)
        return single[0][0] == self.named["bos_token"], single[-1][0] == self.named["eos_token"]

    @cached_property
    def stock_backend(self) -> tokenizers.Tokenizer:
        return read_only_backend(self.engine)

    def id_of(self, name: str | None) -> int | None:
        """Returns the id of a token name, which may be spelled as in another tokenizer.

        An unknown name gets the id of `unk_token`, or None if there is no such token.
        """
        engine = self.engine
        if (id_ := engine.find(name)) is not None or name is None:
            return id_
        ids = map(engine.names.by_bytes.get, foreign_meanings(name, engine.definition.config))
        return next((id_ for id_ in ids if id_ is not None), engine.find(self.named["unk_token"]))

    def core_token(self, token: object, special: bool) -> AddedToken:
        """Converts a `str` or a `tokenizers.AddedToken` to the core's `AddedToken`.

        A `str` that is an added token already keeps its flags, but `special` can make it special.
        """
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
        """Returns a new state with more added tokens, or with other special tokens.

        Args:
            tokens: Tokens to add to the vocabulary, or whose flags are to be updated.
            named: The special-token attributes to set. All others keep their values.
            extra: The new extra special tokens, or None to keep the present ones.
        """
        engine, old, tokens = self.engine, self.engine.definition, list(tokens)
        vocabulary, named = old.vocabulary, {**self.named, **(named or {})}
        if any(vocabulary.added.get(engine.added_ids.get(t.text, -1)) != t for t in tokens):
            prefix_space = old.config.add_prefix_space
            vocabulary = vocabulary.with_tokens(tokens, prefix_space=prefix_space, expect_more=True)
            # The new engine is compiled lazily, so check here that each token can be matched.
            for token in tokens:
                engine.matched_text(token)

        # The core gives a role only to a token that is special.
        special = {*old.config.special_tokens, *(token.text for token in tokens if token.special)}
        texts = {role: named[f"{role}_token"] for role in ROLES}
        roles = {role: text if text in special else None for role, text in texts.items()}
        if old.config.fallback == "unk":
            # The token for unmatched text stays the same when `unk_token` is reassigned, as it does
            # in the stock class.
            del roles["unk"]

        core = self.core
        # Derive a new core only if the vocabulary or a role has changed.
        if vocabulary is not old.vocabulary or not roles.items() <= vars(old.config).items():
            core = derive(core, old.changed(vocabulary, **roles), lazily=True)
        return State(core, named, self.extra if extra is None else tuple(extra))

    def with_bos_or_eos_in_template(self, role: str, wanted: bool) -> "State":
        """Returns a state whose templates have, or lack, the token of `role`: "bos" or "eos"."""
        token = self.named[f"{role}_token"]
        definition = with_bos_or_eos_in_template(self.engine.definition, role, token, wanted)
        return State(derive(self.core, definition), self.named, self.extra).changed()

    def with_core(self, core: Tokenizer) -> "State":
        """Returns the state for another core.

        Special tokens carry over if the new core has them, under their new names if they were
        renamed. A role that the new core assigns differently from the old core takes the new core's
        token.
        """
        old, engine = self.core.config, engine_of(core)
        new_names = renamed_between(self.engine.definition, engine.definition)
        named = {name: text and new_names.get(text, text) for name, text in self.named.items()}
        for role in ROLES:
            text = getattr(core.config, role)
            if text and (text != getattr(old, role) or named[f"{role}_token"] is None):
                named[f"{role}_token"] = text
        # Unset each role whose token is not in the new core, since it would have no id.
        named = {name: None if engine.find(text) is None else text for name, text in named.items()}

        # A renaming can also turn a special token into an ordinary one, which then leaves `extra`.
        made_ordinary = set(new_names.values()).difference(core.config.special_tokens)
        renamed = (new_names.get(text, text) for text in self.extra)
        extra = [text for text in renamed if text in engine.added_ids and text not in made_ordinary]
        seen = {*old.special_tokens, *named.values(), *extra}
        extra += [text for text in core.config.special_tokens if text not in seen]
        return State(core, named, tuple(extra))


def _needed_flags(token: AddedToken) -> dict[str, bool]:
    """Returns the flags that must be passed to `tokenizers.AddedToken` to recreate `token`.

    Each keyword slows that constructor down, so flags that are off by default are left out when
    they are false.
    """
    return {name: value for name, value in token.flags().items() if value or name == "normalized"}
