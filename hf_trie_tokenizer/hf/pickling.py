"""What a pickle of a `TrieTokenizer` holds: our own saved form, and the user's own attributes."""

from typing import Any, NamedTuple

from ..tokenizer import Tokenizer
from . import compat, saved_options
from .base import TrieBase
from .state import State

_FORMAT = 2  # A pickle of the first format is the dictionary of the object itself.
_OURS = {"_trie_state", "_has_hooks", "SPECIAL_TOKENS_ATTRIBUTES", *saved_options.ATTRIBUTES}
# These are public attributes of transformers' that no folder stores.
_UNSAVED = ("name_or_path", "verbose")


class Pickled(NamedTuple):
    core: Tokenizer
    settings: dict[str, Any]  # These are as `save_pretrained` writes them.
    pad_token_type: int
    attributes: dict[str, Any]


def dump(tokenizer: Any, state: State) -> dict[str, Any]:
    known = _OURS.union(compat.stock_attributes()).difference(_UNSAVED)
    # Where a subclass has slots, this gives a pair: the dictionary, and the values of those.
    own = object.__getstate__(tokenizer)
    attributes: Any = own[0] | own[1] if isinstance(own, tuple) else own
    pickled = Pickled(
        state.core,
        saved_options.current(tokenizer, state),
        compat.pad_token_type(tokenizer),
        {name: value for name, value in attributes.items() if name not in known},
    )
    return {"format": _FORMAT, **pickled._asdict()}


def restore_attributes(tokenizer: Any, pickled: Pickled) -> None:
    for name, value in pickled.attributes.items():
        TrieBase.__setattr__(tokenizer, name, value)


def read(stored: dict[str, Any]) -> Pickled:
    if "_core" in stored:
        return _from_first_format(stored)
    if stored["format"] > _FORMAT:
        raise ValueError(
            f"this tokenizer was pickled in format {stored['format']}, and this version of "
            f"hf-trie-tokenizer reads up to {_FORMAT}. Upgrade it."
        )
    return Pickled(*(stored[name] for name in Pickled._fields))


# The first format has these names, whatever a later transformers calls its attributes.
_FIRST_FORMAT_NAMES = {
    *("_core", "_special_tokens_map", "_extra_special_tokens", "_sanitizes_chats"),
    *("_processor_class", "_pad_token_type_id", "_in_target_context_manager", "init_inputs"),
    *("init_kwargs", "deprecation_warnings", "backend", "files_loaded"),
    "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output",
}


def _from_first_format(stored: dict[str, Any]) -> Pickled:
    named = {name: token and str(token) for name, token in stored["_special_tokens_map"].items()}
    state = State(stored["_core"], named, tuple(map(str, stored["_extra_special_tokens"])))
    # Under its public name, this setting may be transformers' default, which was never ours.
    values = stored | {"sanitize_control_tokens": stored.get("_sanitizes_chats", True)}
    settings = saved_options.gather(
        state, stored["init_kwargs"], values.get, stored.get("_processor_class")
    )
    known = _OURS | _FIRST_FORMAT_NAMES
    attributes = {name: value for name, value in stored.items() if name not in known}
    return Pickled(state.core, settings, stored["_pad_token_type_id"], attributes)
