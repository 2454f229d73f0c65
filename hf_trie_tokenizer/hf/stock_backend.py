"""Builds `backend_tokenizer`, a read-only copy of the core as a `tokenizers.Tokenizer`.

An edit to the copy would not reach the core, so every edit raises an error. The copy has to be a
real `tokenizers.Tokenizer`, because `DecodeStream` accepts nothing else, and that class cannot be
subclassed. So its editing methods are shadowed on the instance, and its attributes are wrapped in a
guard on the class itself. For all other instances, the guard changes nothing.
"""

import functools
import json
import re
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import tokenizers

from ..core import plan
from ..core.engine import Engine
from ..core.vocabulary import quote
from ..formats.exactness import NotExportableError
from ..formats.tokenizer_json import decode_only_tokenizer_json, stock_tokenizer_json

_IS_READ_ONLY = "_is_read_only"
_PARTS = ("normalizer", "pre_tokenizer", "model", "post_processor", "decoder")
# Methods with these names do not modify the tokenizer, and all other public ones are blocked.
# `no_padding` and `no_truncation` are harmless, since the copy never pads or truncates.
_READING_METHODS = re.compile(
    "(async_)?(en|de)code.*|(get|num|no|from|to)_.*|.*_to_.*|save|post_process"
)


def read_only_backend(engine: Engine) -> tokenizers.Tokenizer:
    """Returns the read-only copy of the tokenizer that `engine` runs.

    The copy can always decode. If no tokenizer.json would give exactly our ids, encoding with the
    copy raises an error.
    """
    definition = engine.definition
    try:
        parts = stock_tokenizer_json(definition)
    except NotExportableError:
        parts = decode_only_tokenizer_json(definition)
    stock_json = json.dumps(parts)
    stock = tokenizers.Tokenizer.from_str(stock_json)
    overrides = vars(stock)
    if not definition.config.wordpiece:
        # `StopStringCriteria` understands our names for bytes, such as `<0xE2>`, only if the
        # decoder has a ByteFallback step. That step must not change the decoded text, so one
        # replacement hides such names from it and another restores them.
        steps = tokenizers.decoders
        hiding, showing = steps.Replace("<0x", " <0x"), steps.Replace(" <0x", "<0x")
        stock.decoder = steps.Sequence([hiding, steps.ByteFallback(), showing, stock.decoder])
        # llguidance serializes the tokenizer, and would misread its token names if it saw the
        # ByteFallback step. So the serialized state is the one without that step.
        overrides["__getstate__"] = stock_json.encode
    overrides["to_str"] = _refusing_xgrammar(stock.to_str, engine)

    _guard_attributes()
    methods = [name for name, value in vars(tokenizers.Tokenizer).items() if callable(value)]
    editors = [name for name in methods if name[0] != "_" and not _READING_METHODS.fullmatch(name)]
    overrides.update(
        dict.fromkeys([*editors, "__setstate__"], _refuse_edit), **{_IS_READ_ONLY: True}
    )
    return stock


def _refuse_edit(*arguments: Any, **keywords: Any) -> NoReturn:
    raise ValueError(
        "backend_tokenizer is a copy, so an edit to it would not reach this tokenizer. Use "
        "add_tokens, add_bos_token or add_eos_token, the options of a call, or the core's Config."
    )


@functools.cache
def _guard_attributes() -> None:
    """Wraps each public attribute of the class `tokenizers.Tokenizer` in a guard, only once."""
    for name, attribute in list(vars(tokenizers.Tokenizer).items()):
        if name[0] != "_" and hasattr(attribute, "__set__"):
            setattr(tokenizers.Tokenizer, name, _guarded(attribute, is_part=name in _PARTS))


def _guarded(attribute: Any, *, is_part: bool) -> property:
    """Returns a property that acts as `attribute` does, but refuses writes to a read-only copy.

    With `is_part`, the value is a component such as the normalizer, and is made read-only too.
    """

    def read(stock: Any) -> Any:
        value = attribute.__get__(stock)
        is_ours = value is not None and _IS_READ_ONLY in vars(stock)
        return _read_only(value) if is_ours else value

    def write(stock: Any, value: Any) -> None:
        (_refuse_edit if _IS_READ_ONLY in vars(stock) else attribute.__set__)(stock, value)

    def delete(stock: Any) -> None:
        (_refuse_edit if _IS_READ_ONLY in vars(stock) else attribute.__delete__)(stock)

    return property(read if is_part else attribute.__get__, write, delete, attribute.__doc__)


class _ReadOnlyPart:
    """A read-only proxy for a component, such as the normalizer. `copy.copy` gives a real one."""

    __slots__ = ("_part",)

    def __init__(self, part: Any) -> None:
        object.__setattr__(self, "_part", part)

    def __getattribute__(self, name: str) -> Any:
        # `__class__` is forwarded too, so that `isinstance` treats the proxy as the component.
        return _refuse_edit if name == "__setstate__" else getattr(_part_of(self), name)

    def __getitem__(self, index: int) -> "_ReadOnlyPart":
        return _read_only(_part_of(self)[index])

    def __repr__(self) -> str:
        return repr(_part_of(self))

    __setattr__ = __delattr__ = __setitem__ = _refuse_edit


def _read_only(part: Any) -> _ReadOnlyPart:
    return _proxy_class(type(part).__name__)(part)


@functools.cache
def _proxy_class(name: str) -> type[_ReadOnlyPart]:
    """Returns a subclass of `_ReadOnlyPart` that has the name of a component's class.

    SGLang compares the name of each component's class with the type in tokenizer.json.
    """
    return type(name, (_ReadOnlyPart,), {"__slots__": ()})


def _part_of(proxy: _ReadOnlyPart) -> Any:
    return object.__getattribute__(proxy, "_part")


def _refusing_xgrammar(to_str: Callable[..., str], engine: Engine) -> Callable[..., str]:
    """Wraps `to_str`, so that it raises if xgrammar calls it and would misread a token.

    xgrammar infers each token's bytes from our name for it, and cannot be told otherwise. `to_str`
    is the only method that it calls on this copy, and so the only place to stop it.
    """

    def checked(*arguments: Any, **keywords: Any) -> str:
        caller = sys._getframe(1).f_globals.get("__name__", "")  # noqa: SLF001
        if caller.partition(".")[0] == "xgrammar" and (name := _misread_by_xgrammar(engine)):
            raise ValueError(
                f"xgrammar would misread the token {quote(name)}, and so break its grammars. Give "
                "it PreTrainedTokenizerFast.from_pretrained(folder), on this tokenizer's folder."
            )
        return to_str(*arguments, **keywords)

    return checked


def _misread_by_xgrammar(engine: Engine) -> str | None:
    """Returns the first token name that xgrammar would turn into the wrong bytes, or None.

    xgrammar follows SentencePiece's rules, in which `▁` is a space and `<0x41>` is a byte.
    """
    surfaces = plan.decoded_bytes(engine.definition.vocabulary, engine.definition.config)
    for name, surface in zip(engine.names.names, surfaces, strict=True):
        if name is not None:
            byte = re.fullmatch("<0x([0-9A-F]{2})>", name)
            if surface != (bytes.fromhex(byte[1]) if byte else name.replace("▁", " ").encode()):
                return name
    return None
