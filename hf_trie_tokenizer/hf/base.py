"""Defines the base class of `TrieTokenizer`, which manages its core and its special tokens."""

import os
import threading
from collections.abc import Iterable, Mapping
from typing import Any

import tokenizers

from ..core.facts import DOCUMENT_END
from ..formats.policy_options import OPTION_NAMES
from ..formats.renaming import renamed_between, renamed_settings
from ..tokenizer import Tokenizer, as_tokenizer, engine_of
from . import compat, subclasses
from .state import State

# transformers accepts the list of extra special tokens under either key. The second key is older.
_EXTRA_TOKEN_KEYS = ("extra_special_tokens", "additional_special_tokens")
# This lock serializes changes to a tokenizer. Encoding and decoding do not need it. It is global
# and not an attribute, because `datasets` pickles a tokenizer's attributes to hash them.
CHANGE_LOCK = threading.RLock()
# Holding the lock during a fork keeps the child from inheriting it in the middle of a change.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=CHANGE_LOCK.acquire,
        after_in_parent=CHANGE_LOCK.release,
        after_in_child=CHANGE_LOCK.release,
    )


class TrieBase(compat.PrivateHooks):
    """Holds the tokenizer's immutable `State`, and implements the methods that replace it.

    A change takes effect through an assignment to `_trie_state`, and a call reads that attribute
    once. So a call on another thread sees the old state or the new one, and never a mixture.
    """

    _trie_state: State
    # This flag is true if a subclass or the instance overrides a hook, which is a method that
    # transformers' own implementation would call. Our methods then delegate to transformers'
    # implementation, so that the override runs.
    _has_hooks = False

    @property
    def core(self) -> Tokenizer:
        """The `Tokenizer` that this object wraps.

        Assign another `Tokenizer` to replace it. A call in progress finishes with the old one.

        Example:
            >>> hf = TrieTokenizer.from_core(build(["play", "ing"]))
            >>> hf.core = hf.core.extend(["playing"])
            >>> hf.encode("playing")
            [258]
        """
        return self._trie_state.core

    @core.setter
    def core(self, core: Tokenizer) -> None:
        core, old = subclasses.without_saved_name(as_tokenizer(core)), self._trie_state.engine
        changes = {"_trie_state": self._trie_state.with_core(core)}
        # If the two cores differ by a renaming of tokens, apply that renaming to the chat settings.
        if names := renamed_between(old.definition, engine_of(core).definition):
            chat_settings = {
                name: getattr(self, name) for name in ("chat_template", "chat_control_tokens")
            }
            changes |= renamed_settings(chat_settings, names, old.added_ids)
        vars(self).update(changes)

    def __getattr__(self, name: str) -> Any:
        """Returns a special token or its id, for names such as `eos_token` and `eos_token_id`."""
        role = name.removesuffix("_ids").removesuffix("_id")
        if role in self.SPECIAL_TOKENS_ATTRIBUTES:
            state = self._trie_state
            text = state.named.get(role)
            if name == role or text is None:
                return text
            return self.convert_tokens_to_ids(text) if self._has_hooks else state.id_of(text)
        if role == "extra_special_tokens":
            state = self._trie_state
            return list(state.extra if name == role else map(state.id_of, state.extra))
        # Python also calls `__getattr__` when a property raises AttributeError. Repeating the
        # normal lookup raises that property's own error, or else the usual one for a missing name.
        return object.__getattribute__(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        """Sets an attribute, and empties the cache of resolved calls, which may depend on it."""
        role = name.removesuffix("_ids").removesuffix("_id")
        if role in self.SPECIAL_TOKENS_ATTRIBUTES or role == "extra_special_tokens":
            self._set_special_token(role, value, as_ids=name != role)
            return
        # `document_end_token` is not a standard role, so its first assignment has to create it.
        if name == DOCUMENT_END and value is not None:
            self._set_named_tokens({name: value})
            return
        if name in OPTION_NAMES:
            raise AttributeError(f"{name} is fixed: pass it to from_pretrained or from_core")
        if name in subclasses.NEVER_CALLED:
            raise AttributeError(subclasses.why_never_called(name))
        with CHANGE_LOCK:
            object.__setattr__(self, name, value)
            attributes = self.__dict__
            if name in subclasses.HOOKS:
                attributes["_has_hooks"] = self._has_hooks or callable(value)
            # A subclass may set attributes before it calls our constructor.
            if "_trie_state" in attributes:
                attributes["_trie_state"] = attributes["_trie_state"].without_calls()

    def __delattr__(self, name: str) -> None:
        with CHANGE_LOCK:
            object.__delattr__(self, name)
            vars(self)["_trie_state"] = self._trie_state.without_calls()

    def _set_special_token(self, role: str, value: Any, *, as_ids: bool) -> None:
        """Assigns a token to a role such as `pad_token`, or a list to `extra_special_tokens`.

        As in the stock class, the assignment adds nothing to the vocabulary. With `as_ids`, `value`
        holds ids in place of tokens.
        """
        is_list = role == "extra_special_tokens"
        if is_list and not isinstance(value, list | tuple | None):
            raise ValueError(f"{role} must be a list or a tuple, not {type(value).__name__}")
        if as_ids and value is not None:
            value = self.convert_ids_to_tokens(value)
        with CHANGE_LOCK:
            if is_list:
                self._trie_state = self._trie_state.changed(extra=map(str, value or ()))
            elif isinstance(value, str | tokenizers.AddedToken | None):
                self._trie_state = self._trie_state.changed(named={role: value and str(value)})
            else:
                raise ValueError(f"{role} must be a str or an AddedToken, not {value!r:.60}")

    def _set_named_tokens(self, tokens: Mapping[str, Any]) -> None:
        """Assigns special tokens to attributes such as `image_token`, and creates any new ones."""
        for name, token in tokens.items():
            check_token(name, token, TypeError)
        with CHANGE_LOCK:
            state = self._trie_state.changed(
                named={name: str(token) for name, token in tokens.items()}
            )
            vars(self).update(_trie_state=state, SPECIAL_TOKENS_ATTRIBUTES=list(state.named))

    def add_tokens(self, new_tokens: Any, special_tokens: bool = False) -> int:
        if not new_tokens:
            return 0
        tokens = new_tokens if isinstance(new_tokens, list | tuple) else [new_tokens]
        return int(self._add_tokens(tokens, special_tokens=special_tokens))

    def _grow_vocabulary(self, tokens: Any, special: bool) -> int:
        """Adds `tokens` to the core as added tokens, and returns the number of new ids."""
        with CHANGE_LOCK:
            old = self._trie_state
            self._trie_state = old.changed(
                old.core_token(each, special) for each in tokens if str(each)
            )
            return self._trie_state.size - old.size

    def add_special_tokens(
        self, special_tokens_dict: dict[str, Any], replace_extra_special_tokens: bool = True
    ) -> int:
        if not (named := dict(special_tokens_dict or {})):
            return 0
        extra_lists = [named.pop(name) for name in list(named) if name in _EXTRA_TOKEN_KEYS]
        if not all(isinstance(each, list | tuple) for each in extra_lists):
            raise ValueError("extra_special_tokens must be a list of tokens")
        extra_tokens = [token for each in extra_lists for token in each]
        for name, token in [
            *named.items(),
            *(("extra_special_tokens", each) for each in extra_tokens),
        ]:
            if name not in (*self.SPECIAL_TOKENS_ATTRIBUTES, "extra_special_tokens"):
                known = ", ".join(self.SPECIAL_TOKENS_ATTRIBUTES)
                raise ValueError(f"{name} is no special token: use {known} or extra_special_tokens")
            check_token(name, token, ValueError)

        with CHANGE_LOCK:
            kept = () if replace_extra_special_tokens and extra_tokens else self._trie_state.extra
            known_texts = set(kept)
            new_extra = [token for token in extra_tokens if str(token) not in known_texts]
            # New ids are assigned in the dictionary's order. The key None stands for the position
            # of the extra tokens in that order.
            keys = dict.fromkeys(name if name in named else None for name in special_tokens_dict)
            in_order = (new_extra if name is None else [named[name]] for name in keys)
            # Add the tokens before assigning their roles, so that no other thread sees a role whose
            # token has no id yet.
            count = self.add_tokens(_as_special_tokens(in_order), special_tokens=True)
            texts = {name: str(token) for name, token in named.items()}
            self._trie_state = self._trie_state.changed(
                named=texts, extra=[*kept, *map(str, new_extra)]
            )
            return count

    @property
    def special_tokens_map(self) -> dict[str, str]:
        return dict(self._trie_state.special_tokens_map)

    @property
    def all_special_tokens(self) -> list[str]:
        return list(self._trie_state.special_texts)

    @property
    def add_prefix_space(self) -> bool:
        return self.core.config.add_prefix_space

    @property
    def do_lower_case(self) -> bool:
        return self.core.config.lowercase

    @property
    def add_bos_token(self) -> bool:
        return self._trie_state.template_ends[0]

    @add_bos_token.setter
    def add_bos_token(self, wanted: bool) -> None:
        self._trie_state = self._trie_state.with_bos_or_eos_in_template("bos", bool(wanted))

    @property
    def add_eos_token(self) -> bool:
        return self._trie_state.template_ends[1]

    @add_eos_token.setter
    def add_eos_token(self, wanted: bool) -> None:
        self._trie_state = self._trie_state.with_bos_or_eos_in_template("eos", bool(wanted))

    @property
    def is_fast(self) -> bool:
        return True

    @property
    def backend_tokenizer(self) -> tokenizers.Tokenizer:
        """A read-only `tokenizers.Tokenizer` copy of the core, for libraries that require one."""
        return self._trie_state.stock_backend


def check_token(name: str, token: object, error: type[Exception]) -> None:
    """Raises `error` unless `token` is a `str` or an `AddedToken`.

    The caller chooses the type of the error, to match what the stock class raises in its place.
    """
    if not isinstance(token, str | tokenizers.AddedToken):
        raise error(f"{name} must be a str or an AddedToken, not {token!r:.60}")


def _as_special_tokens(groups: Iterable[list[Any]]) -> list[tokenizers.AddedToken]:
    """Flattens `groups`, and turns each `str` into a special token, as the stock class does."""
    return [
        tokenizers.AddedToken(token, normalized=False, special=True)
        if isinstance(token, str)
        else token
        for group in groups
        for token in group
    ]
