"""Combines the keywords of a call with the tokenizer's settings, into the call's `Options`.

The rules are those of transformers' fast tokenizers. `resolve` reads nothing but its arguments, so
its result can be cached for as long as they stay the same.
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

# Lengths are capped at this value, so that they fit the kernel's 64-bit integers.
_LONGEST_ROW = 2**62


class Settings(NamedTuple):
    """The attributes of a tokenizer that affect a call, apart from its core."""

    pad_token: str | None
    pad_token_type_id: int
    model_input_names: list[str]
    model_max_length: Any
    padding_side: str
    truncation_side: str
    split_special_tokens: bool
    trim_offsets: bool | None


class Padding(NamedTuple):
    """Describes how rows are padded.

    Attributes:
        length: The length to pad to, or None for that of the longest row.
        multiple: The padded length is rounded up to a multiple of this number.
        side: "left" or "right".
        fillers: The padding value of each column of integers, by the column's name.
    """

    length: int | None
    multiple: int
    side: str
    fillers: dict[str, int]

    def target(self, longest: int) -> int:
        """Returns the length to pad to, given the length of the longest row."""
        return padded_length(longest, self.length, self.multiple)


class Options(NamedTuple):
    """Describes everything that one call has to do with its texts.

    Attributes:
        recognize: Which added tokens are matched in the texts, as a `Recognize` value.
        add_special_tokens: Whether the template's special tokens are added to each row.
        truncation: How rows are truncated, or None if they are not.
        padding: How rows are padded, or None if they are not.
        trims_offsets: Whether offsets leave out the spaces at the ends of a token.
        names: The names of the columns to return.
        tensors: The kind of tensor to return, such as "pt", or None for lists.
        are_words: Whether each input is a list of words, as with `is_split_into_words`.
        overflow: Whether truncated tokens are returned in further rows.
        with_length: Whether the result has a `length` column.
        warns_above: A row with more tokens than this triggers transformers' warning about length.
        marks: The marks that enclose typed control tokens in the texts, or None if there are none.
    """

    recognize: int = Recognize.ALL
    add_special_tokens: bool = True
    truncation: Truncation | None = None
    padding: Padding | None = None
    trims_offsets: bool = False
    names: tuple[str, ...] = ("input_ids",)
    tensors: str | None = None
    are_words: bool = False
    overflow: bool = False
    with_length: bool = False
    warns_above: float = math.inf
    marks: Marks | None = None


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
    """Returns the `Options` of a call, or raises a `ValueError` if its keywords cannot work.

    The keywords are those of a stock tokenizer's `__call__`. For `sanitize_control_tokens`, a
    processor passes True and our `apply_chat_template` passes a member of `Marks`.
    """
    pad_strategy, truncation_strategy, max_length = _strategies(
        settings, padding, truncation, max_length, verbose
    )
    pad_rule, truncation_rule = None, None
    if pad_strategy != "do_not_pad":
        length = max_length if pad_strategy == "max_length" else None
        pad_rule = _padding(engine, settings, length, pad_to_multiple_of, padding_side)
    if truncation_strategy != "do_not_truncate" and max_length is not None:
        side = _checked_side(settings.truncation_side, "truncation_side")
        truncation_rule = Truncation(
            truncation_strategy, int(min(max_length, _LONGEST_ROW)), int(stride), side
        )
    if pad_rule and truncation_rule and truncation_rule.max_length % pad_rule.multiple:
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
        truncation=truncation_rule,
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


def _strategies(
    settings: Settings, padding: Any, truncation: Any, max_length: int | None, verbose: bool
) -> tuple[str, str, int | None]:
    """Returns the padding strategy, the truncation strategy, and the length that both use."""
    if max_length is not None and padding == False and truncation is None:  # noqa: E712
        truncation = True
    pad_strategy = PaddingStrategy(
        {True: "longest", False: "do_not_pad"}.get(padding, padding)
    ).value
    shorthands = {True: "longest_first", False: "do_not_truncate", None: "do_not_truncate"}
    truncation_strategy = TruncationStrategy(shorthands.get(truncation, truncation)).value
    if (
        padding is True
        and verbose
        and max_length is not None
        and truncation_strategy == "do_not_truncate"
    ):
        warnings.warn(
            "`max_length` is ignored with padding=True and no truncation. To pad to it, pass "
            'padding="max_length".',
            stacklevel=6,
        )
    if max_length is None and (
        pad_strategy == "max_length" or truncation_strategy != "do_not_truncate"
    ):
        # transformers represents "no limit" by a huge `model_max_length`.
        if settings.model_max_length > LARGE_INTEGER:
            return (
                "do_not_pad" if pad_strategy == "max_length" else pad_strategy,
                "do_not_truncate",
                None,
            )
        max_length = settings.model_max_length
    return pad_strategy, truncation_strategy, max_length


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
