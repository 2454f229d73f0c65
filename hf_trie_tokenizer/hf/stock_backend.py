"""`backend_tokenizer`: a stock copy of the core, for code that needs one. Any edit to it raises.

It has to be a real `tokenizers.Tokenizer`, because `DecodeStream` takes no other, and that class
cannot be subclassed. So its editing methods are shadowed on the instance, and its attributes get a
guard on the class. The guard passes everything through for every other instance.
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
from ..core.vocabulary import brief
from ..formats.exactness import NotExportableError
from ..formats.tokenizer_json import decoding_parts, stock_parts

_IS_READ_ONLY = "_is_read_only"
_PARTS = ("normalizer", "pre_tokenizer", "model", "post_processor", "decoder")
# These methods change nothing. `no_padding` and `no_truncation` turn off what is never on.
_READERS = re.compile("(async_)?(en|de)code.*|(get|num|no|from|to)_.*|.*_to_.*|save|post_process")


def read_only_backend(engine: Engine) -> tokenizers.Tokenizer:
    """It always decodes. Where the export would be inexact, encoding raises instead."""
    definition = engine.definition
    try:
        parts = stock_parts(definition)
    except NotExportableError:
        parts = decoding_parts(definition)
    stock = tokenizers.Tokenizer.from_str(plain := json.dumps(parts))
    own = vars(stock)
    if not definition.config.wordpiece:
        # transformers' stop strings read our names for bytes, `<0xE2>`, only if they find a
        # ByteFallback step. The two replacements keep that step from ever acting.
        steps = tokenizers.decoders
        hiding, showing = steps.Replace("<0x", " <0x"), steps.Replace(" <0x", "<0x")
        stock.decoder = steps.Sequence([hiding, steps.ByteFallback(), showing, stock.decoder])
        # llguidance works on a copy, and would read the stock names by that step.
        own["__getstate__"] = plain.encode
    own["to_str"] = _refusing_xgrammar(stock.to_str, engine)

    _guard_attributes()
    methods = [name for name, value in vars(tokenizers.Tokenizer).items() if callable(value)]
    editors = [name for name in methods if name[0] != "_" and not _READERS.fullmatch(name)]
    own.update(dict.fromkeys([*editors, "__setstate__"], _refuse_edit), **{_IS_READ_ONLY: True})
    return stock


def _refuse_edit(*arguments: Any, **keywords: Any) -> NoReturn:
    raise ValueError(
        "backend_tokenizer is a copy, so an edit to it would not reach this tokenizer. Use "
        "add_tokens, add_bos_token or add_eos_token, the options of a call, or the core's Config."
    )


@functools.cache
def _guard_attributes() -> None:
    for name, attribute in list(vars(tokenizers.Tokenizer).items()):
        if name[0] != "_" and hasattr(attribute, "__set__"):
            setattr(tokenizers.Tokenizer, name, _guarded(attribute, is_part=name in _PARTS))


def _guarded(attribute: Any, *, is_part: bool) -> property:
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
    """Stands for a part of the copy, such as its normalizer. `copy.copy` gives a real one."""

    __slots__ = ("_part",)

    def __init__(self, part: Any) -> None:
        object.__setattr__(self, "_part", part)

    def __getattribute__(self, name: str) -> Any:
        # This includes `__class__`, so that `isinstance` answers as it does for the part.
        return _refuse_edit if name == "__setstate__" else getattr(_part_of(self), name)

    def __getitem__(self, index: int) -> "_ReadOnlyPart":
        return _read_only(_part_of(self)[index])

    def __repr__(self) -> str:
        return repr(_part_of(self))

    __setattr__ = __delattr__ = __setitem__ = _refuse_edit


def _read_only(part: Any) -> _ReadOnlyPart:
    return _stand_in_class(type(part).__name__)(part)


@functools.cache
def _stand_in_class(name: str) -> type[_ReadOnlyPart]:
    """SGLang compares the name of each part's type with that in tokenizer.json."""
    return type(name, (_ReadOnlyPart,), {"__slots__": ()})


def _part_of(stand_in: _ReadOnlyPart) -> Any:
    return object.__getattribute__(stand_in, "_part")


def _refusing_xgrammar(to_str: Callable[..., str], engine: Engine) -> Callable[..., str]:
    """xgrammar guesses each token's bytes from our name for it, and nothing can tell it otherwise.

    `to_str` is the one thing that it asks of this copy, and so the one place to stop it.
    """

    def checked(*arguments: Any, **keywords: Any) -> str:
        caller = sys._getframe(1).f_globals.get("__name__", "")  # noqa: SLF001
        if caller.partition(".")[0] == "xgrammar" and (name := _misread_by_xgrammar(engine)):
            raise ValueError(
                f"xgrammar would misread the token {brief(name)}, and so break its grammars. Give "
                "it PreTrainedTokenizerFast.from_pretrained(folder), on this tokenizer's folder."
            )
        return to_str(*arguments, **keywords)

    return checked


def _misread_by_xgrammar(engine: Engine) -> str | None:
    """Finds a token whose bytes are not those that SentencePiece's rules make of its name."""
    surfaces = plan.surfaces(engine.definition.vocabulary, engine.definition.config)
    for name, surface in zip(engine.names.names, surfaces, strict=True):
        if name is not None:
            byte = re.fullmatch("<0x([0-9A-F]{2})>", name)
            if surface != (bytes.fromhex(byte[1]) if byte else name.replace("▁", " ").encode()):
                return name
    return None
