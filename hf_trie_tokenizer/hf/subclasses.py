"""What a subclass of `TrieTokenizer` may override, and what its folder must then record."""

import inspect
from typing import Any

from ..formats.schema import SUBCLASS
from ..tokenizer import Tokenizer, engine_of
from . import compat
from .options import Settings
from .saved_options import with_settings

# Where one of these is overridden, our methods hand over to transformers', which call it.
HOOKS = frozenset(
    [*compat.HOOKS_THAT_RUN, "__call__", "decode", "convert_tokens_to_ids", "__class__"]
)

_TEMPLATE = "set `template` and `pair_template` in from_core or from_pretrained"
_TEXT = "override `_encode_plus`, change the text there, and pass it on to super()"
# A Python tokenizer calls these for every text. Here the kernel does their work.
NEVER_CALLED = {
    **dict.fromkeys(["_tokenize", "prepare_for_tokenization"], _TEXT),
    "build_inputs_with_special_tokens": _TEMPLATE,
    "create_token_type_ids_from_sequences": _TEMPLATE,
    **dict.fromkeys(
        ["prepare_for_model", "truncate_sequences", "set_truncation_and_padding"],
        "override `_encode_plus`, and change the options or the result there",
    ),
}
# Through any of these, code of the user's own can give other ids than a folder describes.
_DECIDE_IDS = (
    *("__call__", "encode", "tokenize", "convert_tokens_to_ids"),
    *("apply_chat_template", "get_chat_template", *compat.HOOKS_FOR_IDS),
)


def why_never_called(name: str) -> str:
    advice = NEVER_CALLED.get(name, "override a public method, or `_encode_plus` or `_decode`")
    return (
        f"TrieTokenizer never calls {name}, so overriding it would do nothing. Instead, {advice}."
    )


def refuse_dead_overrides(subclass: Any, base: type) -> None:
    for name in (*NEVER_CALLED, *compat.private_methods().difference(compat.HOOKS_THAT_RUN)):
        if _overrides(subclass, base, name):
            raise TypeError(why_never_called(name))
    for role in subclass.SPECIAL_TOKENS_ATTRIBUTES:
        for name in (role, f"{role}_id"):
            if _overrides(subclass, base, name):
                raise TypeError(
                    f"TrieTokenizer's calls would not see a {name} of the class. Instead, pass "
                    f"{role} to the constructor, or assign to it."
                )


def has_hooks(subclass: type, base: type) -> bool:
    """A setting that is computed, as by a property, is a hook too: it can change at any time."""
    is_computed = any(
        hasattr(getattr(subclass, name, None), "__get__") and _overrides(subclass, base, name)
        for name in Settings._fields
    )
    return is_computed or any(_overrides(subclass, base, name) for name in HOOKS)


def own_options(subclass: type, base: type) -> set[str]:
    """Names the options that the constructors of a subclass take for themselves."""
    own = (vars(kind).get("__init__") for kind in subclass.__mro__ if kind not in base.__mro__)
    parameters = (inspect.signature(each).parameters for each in own if each)
    return {name for each in parameters for name in list(each)[1:]}


def name_to_save(tokenizer: object, base: type) -> str | None:
    """Gives what the folder must record, if the tokenizer has code that can change ids."""
    name = type(tokenizer).__name__
    if on_object := vars(tokenizer).keys() & _DECIDE_IDS:
        return f"{name} with its own {min(on_object)}"
    return name if any(_overrides(type(tokenizer), base, each) for each in _DECIDE_IDS) else None


def check_saved_name(subclass: type, base: type, name: Any) -> None:
    own_names = [kind.__name__ for kind in subclass.__mro__ if kind not in base.__mro__]
    if name is not None and name not in own_names:
        raise ValueError(
            f"this tokenizer was saved by the subclass {name!r:.80}, whose code can change ids. "
            f"Load it with that class's from_pretrained, or pass {SUBCLASS}=None to do without it."
        )


def without_saved_name(core: Tokenizer) -> Tokenizer:
    """A core runs no subclass's code, so the one that a tokenizer holds records none."""
    settings = dict(engine_of(core).definition.settings)
    return with_settings(core, settings) if settings.pop(SUBCLASS, None) else core


def _overrides(subclass: type, base: type, name: str) -> bool:
    def definition(kind: type) -> object:
        return next((vars(each)[name] for each in kind.__mro__ if name in vars(each)), None)

    return definition(subclass) is not definition(base)
