"""`backend_tokenizer`: a stock twin of the core, for the parts of transformers that ask for one."""

import json
import weakref
from typing import Any, NamedTuple

import tokenizers

from ..core.definition import Definition
from ..formats.exactness import NotExportableError
from ..formats.tokenizer_json import decoding_parts, stock_parts
from ..tokenizer import Tokenizer, engine_of


class _Twin(NamedTuple):
    core: Tokenizer
    stock: tokenizers.Tokenizer
    state: list[object]


# Not on the instances: `datasets` hashes their attributes, so none may appear lazily.
_TWINS = weakref.WeakKeyDictionary[Any, _Twin]()


def twin_of(owner: object, core: Tokenizer) -> tokenizers.Tokenizer:
    twin = _TWINS.get(owner)
    if twin is None or twin.core is not core:
        stock = _stock_twin(engine_of(core).definition)
        twin = _TWINS[owner] = _Twin(core, stock, _state(stock))
    return twin.stock


def refuse_edits(owner: object) -> None:
    """Scripts change a stock tokenizer through its backend, which here would do nothing."""
    twin = _TWINS.get(owner)
    if twin and _state(twin.stock) != twin.state:
        _TWINS.pop(owner, None)
        raise ValueError(
            "backend_tokenizer is a copy, so the change made to it is dropped. Use add_tokens, "
            "add_bos_token or add_eos_token, or set the core's Config fields."
        )


def _stock_twin(definition: Definition) -> tokenizers.Tokenizer:
    """Always decodes. Where the export would be inexact, encoding raises instead."""
    try:
        parts = stock_parts(definition)
    except NotExportableError:
        parts = decoding_parts(definition)
    stock = tokenizers.Tokenizer.from_str(plain := json.dumps(parts))
    if not definition.config.wordpiece:
        # transformers' stop strings read our names for bytes, `<0xE2>`, only if they find a
        # ByteFallback step. The two replacements keep that step from ever acting.
        steps = tokenizers.decoders
        hiding, showing = steps.Replace("<0x", " <0x"), steps.Replace(" <0x", "<0x")
        stock.decoder = steps.Sequence([hiding, steps.ByteFallback(), showing, stock.decoder])
        # llguidance works on a copy, and would read the stock names by that step.
        vars(stock)["__getstate__"] = plain.encode
    return stock


def _state(stock: tokenizers.Tokenizer) -> list[object]:
    """Leaves out the pre-tokenizer, which holds the whole trie."""
    parts = (stock.normalizer, stock.post_processor, stock.decoder)
    return [part.__getstate__() if part is not None else None for part in parts]
