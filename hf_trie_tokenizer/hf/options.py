"""From the keywords of a call and the tokenizer's settings, to what the call must do.

The rules are those of transformers' fast tokenizers. `resolve` sees nothing of the tokenizer but
its arguments, so its result holds for as long as they do.
"""

import math
import warnings
from typing import Any, NamedTuple

from transformers.tokenization_utils_base import LARGE_INTEGER, TruncationStrategy
from transformers.utils.generic import PaddingStrategy, TensorType

from ..core.engine import Engine
from ..core.plan import Recognize, padded_length
from .marks import Marks
from .truncation import Truncation

_LONGEST_ROW = 2**62  # The kernel counts in 64 bits.


class Settings(NamedTuple):
    """The attributes of a tokenizer that bear on a call, apart from its core."""

    pad_token: str | None
    pad_token_type_id: int
    model_input_names: list[str]
    model_max_length: Any
    padding_side: str
    truncation_side: str
    split_special_tokens: bool
    trim_offsets: bool | None


class Padding(NamedTuple):
    length: int | None  # None stands for that of the longest row.
    multiple: int
    side: str
    fillers: dict[str, int]  # This has the value that pads each column of numbers.

    def target(self, longest: int) -> int:
        return padded_length(longest, self.length, self.multiple)


class Options(NamedTuple):
    recognize: int = Recognize.ALL
    add_special_tokens: bool = True
    truncation: Truncation | None = None
    padding: Padding | None = None
    trims_offsets: bool = False
    names: tuple[str, ...] = ("input_ids",)  # These are the columns to return.
    tensors: str | None = None
    are_words: bool = False
    overflow: bool = False
    with_length: bool = False
    warns_above: float = math.inf  # A longer row gets transformers' warning.
    marks: Marks | None = None  # This is set for chats in which typed tokens are marked.


def resolve(
    engine: Engine,
    settings: Settings,
    *,
    add_special_tokens: bool = True,
    padding: bool | str = False,
    truncation: bool | str | None = None,
    max_length: int | None = None,
    stride: int = 0,
    is_split_into_words: bool = False,
    pad_to_multiple_of: int | None = None,
    padding_side: str | None = None,
    return_tensors: str | None = None,
    return_token_type_ids: bool | None = None,
    return_attention_mask: bool | None = None,
    return_overflowing_tokens: bool = False,
    return_special_tokens_mask: bool = False,
    return_offsets_mapping: bool = False,
    return_length: bool = False,
    verbose: bool = True,
    split_special_tokens: bool | None = None,
    sanitize_control_tokens: bool | Marks | None = False,
) -> Options:
    pads, cuts, max_length = strategies(settings, padding, truncation, max_length, verbose)
    pad_rule, cut_rule = None, None
    if pads != "do_not_pad":
        length = max_length if pads == "max_length" else None
        pad_rule = _padding(engine, settings, length, pad_to_multiple_of, padding_side)
    if cuts != "do_not_truncate" and max_length is not None:
        side = _checked_side(settings.truncation_side, "truncation_side")
        cut_rule = Truncation(cuts, int(min(max_length, _LONGEST_ROW)), int(stride), side)
    if pad_rule and cut_rule and cut_rule.max_length % pad_rule.multiple:
        raise ValueError(
            f"max_length={max_length} must be a multiple of pad_to_multiple_of={pad_rule.multiple} "
            "where rows are both truncated and padded"
        )

    wanted = {
        "input_ids": True,
        "token_type_ids": return_token_type_ids,
        "attention_mask": return_attention_mask,
        "special_tokens_mask": bool(return_special_tokens_mask),
        "offset_mapping": bool(return_offsets_mapping),
    }
    names = [
        name
        for name, asked in wanted.items()
        if (name in settings.model_input_names if asked is None else asked)
    ]
    if split_special_tokens is None:
        split_special_tokens = settings.split_special_tokens
    has_mask = engine.definition.config.mask is not None
    warns = verbose and max_length is None and settings.model_max_length
    return Options(
        recognize=Recognize.ORDINARY if split_special_tokens else Recognize.ALL,
        add_special_tokens=add_special_tokens,
        truncation=cut_rule,
        padding=pad_rule,
        trims_offsets=has_mask if settings.trim_offsets is None else settings.trim_offsets,
        names=tuple(names),
        tensors=TensorType(return_tensors).value if return_tensors else None,
        are_words=is_split_into_words,
        overflow=return_overflowing_tokens,
        with_length=return_length,
        warns_above=settings.model_max_length if warns else math.inf,
        marks=Marks.STOCK if sanitize_control_tokens is True else sanitize_control_tokens or None,
    )


KEYWORDS = frozenset(resolve.__kwdefaults__ or ())


def strategies(
    settings: Settings, padding: Any, truncation: Any, max_length: int | None, verbose: bool
) -> tuple[str, str, int | None]:
    """Gives the names of the strategies for padding and for truncation, and the length for both."""
    if max_length is not None and padding == False and truncation is None:  # noqa: E712
        truncation = True
    pads = PaddingStrategy({True: "longest", False: "do_not_pad"}.get(padding, padding)).value
    shorthands = {True: "longest_first", False: "do_not_truncate", None: "do_not_truncate"}
    cuts = TruncationStrategy(shorthands.get(truncation, truncation)).value
    if padding is True and verbose and max_length is not None and cuts == "do_not_truncate":
        warnings.warn(
            "`max_length` is ignored with padding=True and no truncation. To pad to it, pass "
            'padding="max_length".',
            stacklevel=6,
        )
    if max_length is None and (pads == "max_length" or cuts != "do_not_truncate"):
        # transformers gives a model that has no limit a huge one.
        if settings.model_max_length > LARGE_INTEGER:
            return "do_not_pad" if pads == "max_length" else pads, "do_not_truncate", None
        max_length = settings.model_max_length
    return pads, cuts, max_length


def _padding(
    engine: Engine, settings: Settings, length: int | None, multiple: int | None, side: str | None
) -> Padding:
    if settings.pad_token is None:
        raise ValueError(
            "Asking to pad but the tokenizer does not have a padding token. Set one, as with "
            "tokenizer.pad_token = tokenizer.eos_token, or add one with add_special_tokens"
        )
    if (pad_id := engine.find(settings.pad_token)) is None:
        raise ValueError(
            f"the padding token {settings.pad_token!r} is not in the vocabulary; "
            "add it with add_special_tokens"
        )
    if multiple and multiple < 1:
        raise ValueError(f"pad_to_multiple_of must be 1 or more, not {multiple}")
    fillers = {"input_ids": pad_id, "token_type_ids": settings.pad_token_type_id}
    return Padding(
        length=None if length is None else int(max(0, min(length, _LONGEST_ROW))),
        multiple=int(min(multiple or 1, _LONGEST_ROW)),
        side=_checked_side(side or settings.padding_side, "padding_side"),
        fillers=fillers | {"attention_mask": 0, "special_tokens_mask": 1},
    )


def _checked_side(side: str, name: str) -> str:
    if side not in ("left", "right"):
        raise ValueError(f'{name} must be "left" or "right", not {side!r}')
    return side
