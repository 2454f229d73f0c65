"""Converts the many forms in which a call can pass its texts into one form, `Inputs`."""

import itertools
from collections.abc import Sequence
from types import NoneType
from typing import Any, NamedTuple

import numpy as np

# An input is a text, or with `is_split_into_words` the tuple of its words.
Input = str | tuple[str, ...]


class Inputs(NamedTuple):
    """The texts of one call.

    Attributes:
        firsts: The first text of each sample.
        seconds: The second text of each sample, or None for a sample that has none. The whole field
            is None if no sample is a pair.
        is_batched: Whether the caller passed a batch, and so expects a list of rows.
    """

    firsts: tuple[Input, ...]
    seconds: tuple[Input | None, ...] | None
    is_batched: bool


def read_inputs(text: Any, text_pair: Any, are_words: bool) -> Inputs:
    """Checks a call's `text` and `text_pair`, and returns them as `Inputs`.

    `are_words` is the call's `is_split_into_words`. The result holds tuples, so later changes to
    the caller's lists do not affect it.
    """
    if isinstance(text, str) and not are_words and isinstance(text_pair, (str, NoneType)):
        return Inputs((text,), (text_pair,) if text_pair else None, False)
    if text is None:
        raise ValueError("give either text or text_target")
    text, text_pair = _as_list(text), _as_list(text_pair)
    if not are_words and _are_strings(text):
        if text_pair is None:
            return Inputs(tuple(text), None, True)
        if _are_strings(text_pair) and len(text_pair) == len(text):
            return Inputs(tuple(text), tuple(text_pair) or None, True)
    is_batched = _is_list(text) and (not are_words or (len(text) > 0 and _is_list(text[0])))
    if not is_batched:
        text, text_pair = [text], [text_pair] if text_pair else None
    elif text_pair is None:
        pairs = [item if _is_pair(item, are_words) else (item, None) for item in text]
        text, text_pair = [first for first, _ in pairs], [second for _, second in pairs]
    elif not _is_list(text_pair):
        raise TypeError("for a batch of texts, text_pair must be a list of the same length")
    elif len(text) != len(text_pair):
        raise ValueError(f"text has {len(text)} items, but text_pair has {len(text_pair)}")
    firsts = tuple(_checked(item, i, are_words) for i, item in enumerate(text))
    seconds = tuple(
        None if item is None else _checked(item, i, are_words)
        for i, item in enumerate(text_pair or ())
    )
    return Inputs(firsts, None if seconds.count(None) == len(seconds) else seconds, is_batched)


def _as_list(value: Any) -> Any:
    """Converts a column of `datasets`, NumPy or pandas to a list, and leaves other values alone."""
    if isinstance(value, (str, bytes, list, tuple, NoneType)):
        return value
    if isinstance(value, np.ndarray) or hasattr(value, "tolist"):
        return value.tolist()
    return list(value) if isinstance(value, Sequence) else value


def _is_list(value: Any) -> bool:
    return isinstance(value, (list, tuple))


def _are_strings(items: Any) -> bool:
    return _is_list(items) and all(map(isinstance, items, itertools.repeat(str)))


def _is_pair(item: Any, are_words: bool) -> bool:
    return _is_list(item) and len(item) == 2 and (not are_words or _is_list(item[0]))


def _checked(item: Any, index: int, are_words: bool) -> Input:
    """Returns the input of sample number `index`, or raises a `ValueError` if its type is wrong."""
    if not are_words and isinstance(item, str):
        return item
    if are_words and _are_strings(item):
        return tuple(item)
    expected = "a list of str" if are_words else "a str, or a pair of them"
    hint = ""
    if _is_list(item) and not are_words:
        hint = "; for lists of words, pass is_split_into_words=True"
    raise ValueError(f"text input {index} must be {expected}, not {item!r:.60}{hint}")
