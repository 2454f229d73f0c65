"""What a subclass of `TrieTokenizer` may override, and what its folder must then record."""

from typing import Any

from . import compat
from .options import Settings

# Where one of these is overridden, our methods hand over to transformers', which call it.
HOOKS = frozenset([*compat.HOOKS_THAT_RUN, "__call__", "decode", "__class__"])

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
# Through any of these, a subclass's own code can give other ids than its folder describes.
_DECIDE_IDS = (
    *("__call__", "encode", "tokenize", "convert_tokens_to_ids", "pad", "apply_chat_template"),
    *("get_chat_template", *compat.HOOKS_FOR_IDS),
)


def why_never_called(name: str) -> str:
    advice = NEVER_CALLED.get(name, "override a public method, or `_encode_plus` or `_decode`")
    return (
        f"TrieTokenizer never calls {name}, so overriding it would do nothing. Instead, {advice}."
    )


def refuse_dead_overrides(subclass: type, base: type) -> None:
    for name in (*NEVER_CALLED, *compat.private_methods().difference(compat.HOOKS_THAT_RUN)):
        if _overrides(subclass, base, name):
            raise TypeError(why_never_called(name))
    if _overrides(subclass, base, "pad_token_id"):
        raise TypeError(
            "TrieTokenizer pads with the id of `pad_token`: override or set that instead."
        )


def has_hooks(subclass: type, base: type) -> bool:
    """A setting that is computed, as by a property, is a hook too: it can change at any time."""
    is_computed = any(
        hasattr(getattr(subclass, name, None), "__get__") and _overrides(subclass, base, name)
        for name in Settings._fields
    )
    return is_computed or any(_overrides(subclass, base, name) for name in HOOKS)


def name_to_save(subclass: type, base: type) -> str | None:
    """Gives the name of the first class, from `subclass` up, whose own code can change ids."""
    if not any(_overrides(subclass, base, name) for name in _DECIDE_IDS):
        return None
    own = (kind for kind in subclass.__mro__ if not vars(kind).keys().isdisjoint(_DECIDE_IDS))
    return next(own).__name__


def check_saved_name(subclass: type, name: Any, setting: str) -> None:
    if name is not None and all(kind.__name__ != name for kind in subclass.__mro__):
        raise ValueError(
            f"this tokenizer was saved by the subclass {name!r:.60}, whose code can change ids. "
            f"Load it with that class's from_pretrained, or pass {setting}=None to do without it."
        )


def _overrides(subclass: type, base: type, name: str) -> bool:
    def definition(kind: type) -> object:
        return next((vars(each)[name] for each in kind.__mro__ if name in vars(each)), None)

    return definition(subclass) is not definition(base)
