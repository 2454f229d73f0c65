"""Checks what a subclass of `TrieTokenizer` overrides, so that no override is silently ignored.

An override either runs or is refused. If it can change ids, a saved folder records the subclass's
name, and other classes refuse to load that folder. In every function here, `base` is
`TrieTokenizer`, which this module cannot import without a cycle.
"""

import inspect
from typing import Any

from ..formats.schema import SUBCLASS
from ..tokenizer import Tokenizer, engine_of
from . import compat
from .options import Settings
from .saved_options import with_settings

# If one of these is overridden, our methods delegate to transformers' implementation, which calls
# the override. `__class__` is listed because assigning to it can bring in any override.
HOOKS = frozenset(
    [*compat.HOOKS_THAT_RUN, "__call__", "decode", "convert_tokens_to_ids", "__class__"]
)

_TEMPLATE_ADVICE = "set `template` and `pair_template` in from_core or from_pretrained"
_TEXT_ADVICE = "override `_encode_plus`, change the text there, and pass it on to super()"
# transformers' own tokenizers call these methods while they encode, but here the kernel does that
# work. Each maps to advice on what to do instead of overriding it.
NEVER_CALLED = {
    **dict.fromkeys(["_tokenize", "prepare_for_tokenization"], _TEXT_ADVICE),
    "build_inputs_with_special_tokens": _TEMPLATE_ADVICE,
    "create_token_type_ids_from_sequences": _TEMPLATE_ADVICE,
    **dict.fromkeys(
        ["prepare_for_model", "truncate_sequences", "set_truncation_and_padding"],
        "override `_encode_plus`, and change the options or the result there",
    ),
}
# An override of any of these methods can give other ids than the saved files describe.
_METHODS_THAT_DECIDE_IDS = (
    *("__call__", "encode", "tokenize", "convert_tokens_to_ids"),
    *("apply_chat_template", "get_chat_template", *compat.HOOKS_FOR_IDS),
)


def why_never_called(name: str) -> str:
    """Returns the error message for an override of the method `name`, which would never run."""
    advice = NEVER_CALLED.get(name, "override a public method, or `_encode_plus` or `_decode`")
    return (
        f"TrieTokenizer never calls {name}, so overriding it would do nothing. Instead, {advice}."
    )


def refuse_dead_overrides(subclass: Any, base: type) -> None:
    """Raises a `TypeError` if `subclass` overrides something that encoding would never use."""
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
    """Returns whether `subclass` overrides a hook, or computes a setting in a property.

    A computed setting counts as a hook, because it can change without an assignment, and so cannot
    be cached.
    """
    is_computed = any(
        hasattr(getattr(subclass, name, None), "__get__") and _overrides(subclass, base, name)
        for name in Settings._fields
    )
    return is_computed or any(_overrides(subclass, base, name) for name in HOOKS)


def own_options(subclass: type, base: type) -> set[str]:
    """Returns the names of the parameters that the subclass's own constructors declare."""
    constructors = (
        vars(kind).get("__init__") for kind in subclass.__mro__ if kind not in base.__mro__
    )
    parameters = (inspect.signature(each).parameters for each in constructors if each)
    return {name for each in parameters for name in list(each)[1:]}


def name_to_save(tokenizer: object, base: type) -> str | None:
    """Returns the name that a saved folder must record, or None if no override can change ids.

    For an override on the instance, the name is a description that matches no class.
    """
    name = type(tokenizer).__name__
    if on_object := vars(tokenizer).keys() & _METHODS_THAT_DECIDE_IDS:
        return f"{name} with its own {min(on_object)}"
    return (
        name
        if any(_overrides(type(tokenizer), base, each) for each in _METHODS_THAT_DECIDE_IDS)
        else None
    )


def check_saved_name(subclass: type, base: type, name: Any) -> None:
    """Raises a `ValueError` if a folder records a `name` that `subclass` does not inherit from."""
    own_names = [kind.__name__ for kind in subclass.__mro__ if kind not in base.__mro__]
    if name is not None and name not in own_names:
        raise ValueError(
            f"this tokenizer was saved by the subclass {name!r:.80}, whose code can change ids. "
            f"Load it with that class's from_pretrained, or pass {SUBCLASS}=None to do without it."
        )


def without_saved_name(core: Tokenizer) -> Tokenizer:
    """Returns `core` without the recorded name of a subclass, whose code a core never runs."""
    settings = dict(engine_of(core).definition.settings)
    return with_settings(core, settings) if settings.pop(SUBCLASS, None) else core


def _overrides(subclass: type, base: type, name: str) -> bool:
    """Returns whether `subclass` and `base` resolve the attribute `name` to different objects."""

    def definition(kind: type) -> object:
        return next((vars(each)[name] for each in kind.__mro__ if name in vars(each)), None)

    return definition(subclass) is not definition(base)
