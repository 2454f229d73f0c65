"""Converts a `TrieTokenizer` to and from the dictionary that its pickle holds.

The pickle has the core, the settings as `save_pretrained` writes them, and any attributes that the
user has added. It has nothing that is private to transformers, so it does not depend on that
library's version.
"""

from typing import Any, NamedTuple

from ..tokenizer import Tokenizer
from . import compat, saved_options
from .base import TrieBase
from .state import State

_FORMAT = 2  # Format 1 had no version number, and was simply the object's `__dict__`.
_OWN_ATTRIBUTES = {
    "_trie_state",
    "_has_hooks",
    "SPECIAL_TOKENS_ATTRIBUTES",
    *saved_options.ATTRIBUTES,
}
# A saved folder does not store these public attributes of transformers, but a pickle should.
_PICKLED_BUT_NOT_SAVED = ("name_or_path", "verbose")


class Pickled(NamedTuple):
    """The contents of a pickle. The names of the fields are stored keys, and so cannot change.

    Attributes:
        core: The `Tokenizer`.
        settings: The tokenizer's settings, in the form in which `save_pretrained` writes them.
        pad_token_type: The token type of padding, which is not among the saved settings.
        attributes: The attributes that the constructor cannot rebuild, such as the user's own.
    """

    core: Tokenizer
    settings: dict[str, Any]
    pad_token_type: int
    attributes: dict[str, Any]


def dump(tokenizer: Any, state: State) -> dict[str, Any]:
    """Returns the dictionary that is pickled for `tokenizer`, whose state is `state`."""
    rebuilt = _OWN_ATTRIBUTES.union(compat.stock_attributes()).difference(_PICKLED_BUT_NOT_SAVED)
    # If a subclass has `__slots__`, this returns a pair: the `__dict__` and the slots' values.
    object_state = object.__getstate__(tokenizer)
    attributes: Any = (
        object_state[0] | object_state[1] if isinstance(object_state, tuple) else object_state
    )
    pickled = Pickled(
        state.core,
        saved_options.current(tokenizer, state),
        compat.pad_token_type(tokenizer),
        {name: value for name, value in attributes.items() if name not in rebuilt},
    )
    return {"format": _FORMAT, **pickled._asdict()}


def restore_attributes(tokenizer: Any, pickled: Pickled) -> None:
    """Sets the pickled attributes on `tokenizer`, bypassing any `__setattr__` of a subclass."""
    for name, value in pickled.attributes.items():
        TrieBase.__setattr__(tokenizer, name, value)


def read(stored: dict[str, Any]) -> Pickled:
    """Reads a pickled dictionary of either format. A newer format raises a `ValueError`."""
    if "_core" in stored:
        return _from_first_format(stored)
    if stored["format"] > _FORMAT:
        raise ValueError(
            f"this tokenizer was pickled in format {stored['format']}, and this version of "
            f"hf-trie-tokenizer reads up to {_FORMAT}. Upgrade it."
        )
    return Pickled(*(stored[name] for name in Pickled._fields))


# These are the attributes of the tokenizer itself in format 1. They are listed here, because a
# later version of transformers may name its attributes differently.
_FIRST_FORMAT_NAMES = {
    *("_core", "_special_tokens_map", "_extra_special_tokens", "_sanitizes_chats"),
    *("_processor_class", "_pad_token_type_id", "_in_target_context_manager", "init_inputs"),
    *("init_kwargs", "deprecation_warnings", "backend", "files_loaded"),
    "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output",
}


def _from_first_format(stored: dict[str, Any]) -> Pickled:
    named = {name: token and str(token) for name, token in stored["_special_tokens_map"].items()}
    state = State(stored["_core"], named, tuple(map(str, stored["_extra_special_tokens"])))
    # Format 1 kept our setting in `_sanitizes_chats`. Its `sanitize_control_tokens` may hold
    # transformers' default, which did not apply to this class.
    values = stored | {"sanitize_control_tokens": stored.get("_sanitizes_chats", True)}
    settings = saved_options.gather(
        state, stored["init_kwargs"], values.get, stored.get("_processor_class")
    )
    rebuilt = _OWN_ATTRIBUTES | _FIRST_FORMAT_NAMES
    attributes = {name: value for name, value in stored.items() if name not in rebuilt}
    return Pickled(state.core, settings, stored["_pad_token_type_id"], attributes)
