"""The tokens of each text of a call, with their offsets and words where those are wanted."""

import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..core.config import SentencePieceNormalization, word_rule
from ..core.definition import Definition
from ..core.unicode import whitespace
from ..support.threads import thread_count
from .marking import encode_marked
from .request import Request
from .truncation import Ints

_TEXTS_A_BLOCK = 256


class Sequences(NamedTuple):
    """Each sample's first text, and then, if any sample is a pair, each one's second."""

    ids: Ints
    bounds: Ints
    is_pair: Ints
    offsets: Ints | None = None
    words: Ints | None = None


def numbered_sequences(*lengths: int) -> Sequences:
    """One sample of one text or two, whose tokens are -1, -2 and so on, and so no ids."""
    return Sequences(
        ~np.arange(sum(lengths)), np.cumsum([0, *lengths]), np.array([len(lengths) == 2])
    )


def encode_sequences(
    request: Request, *, overflow: bool, want_offsets: bool, want_words: bool = False
) -> Sequences:
    engine, cut, (firsts, seconds, _, are_words) = (
        request.engine,
        request.truncation,
        request.inputs,
    )
    config = engine.definition.config
    inputs = [*firsts, *(second or ("", ())[are_words] for second in seconds or ())]
    is_pair = np.array([second is not None for second in seconds or [None] * len(firsts)], bool)
    limit = None
    if cut and cut.side == "right" and not overflow and not seconds:
        limit = max(0, cut.max_length) + 1  # One more than fits, to know whether any was cut.
    texts: list[Any] = list(inputs)
    if are_words:
        # Words are read as if joined by single spaces, unless the tokenizer marks each by itself.
        space = "" if config.add_prefix_space or config.wordpiece else " "
        word_numbers = np.array([i for words in inputs for i in range(len(words))], np.int64)
        texts = [space + word if i else word for words in inputs for i, word in enumerate(words)]
    if request.marks:
        texts, (ids, bounds, offsets) = encode_marked(
            engine, texts, request.recognize, request.marks
        )
    else:
        ids, bounds, offsets = engine.encode_arrays(
            tuple(texts),
            request.recognize,
            thread_count(),
            limit,
            offsets=want_offsets or want_words,
        )
    counts, words = np.diff(bounds), None
    if want_words and offsets is not None:
        if are_words:
            words = np.repeat(word_numbers, counts)
        elif config.wordpiece:
            words = _wordpiece_words(engine.definition, ids, bounds)
        else:
            words = _in_blocks(_whitespace_words, texts, offsets, bounds)
    if offsets is not None and request.trim_offsets:
        # A character map can make a space of any whitespace.
        is_mapped = isinstance(config.normalization, SentencePieceNormalization)
        trimmed = functools.partial(_trimmed, spaces=whitespace() if is_mapped else " ")
        offsets = _in_blocks(trimmed, texts, offsets, bounds)
    if are_words:
        if offsets is not None and space:
            offsets = np.maximum(offsets - np.repeat(word_numbers > 0, counts)[:, None], 0)
        bounds = bounds[[0, *itertools.accumulate(map(len, inputs))]]
    return Sequences(ids, bounds, is_pair, offsets, words)


def _in_blocks(
    work: Callable[[list[str], Ints, Ints], Ints], texts: list[str], offsets: Ints, bounds: Ints
) -> Ints:
    """A few texts at a time, since `work` takes many bytes of memory for each character."""
    edges = [*range(0, max(1, len(texts)), _TEXTS_A_BLOCK), len(texts)]
    return np.concatenate(
        [
            work(
                texts[first:end],
                offsets[bounds[first] : bounds[end]],
                np.diff(bounds[first : end + 1]),
            )
            for first, end in itertools.pairwise(edges)
        ]
    )


def _find(texts: list[str], characters: str) -> tuple[Ints, Ints]:
    """Which places hold one of `characters`, and where each text starts. A space precedes each."""
    codes = np.frombuffer(" ".join(["", *texts, ""]).encode("utf-32-le", "surrogatepass"), "<u4")
    table = np.zeros(ord(max(characters)) + 2, bool)
    table[list(map(ord, characters))] = True
    starts = np.cumsum([1, *(len(text) + 1 for text in texts)])
    return table.take(codes, mode="clip"), starts


def _whitespace_words(texts: list[str], offsets: Ints, counts: Ints) -> Ints:
    """A token belongs to the first word that ends after its start, or else to the last word."""
    is_space, starts = _find(texts, whitespace())
    words_ended = np.concatenate([[0], np.cumsum(~is_space[:-1] & is_space[1:])])
    words_before = words_ended[starts - 1]
    words = words_ended[offsets[:, 0] + np.repeat(starts[:-1], counts)] - np.repeat(
        words_before[:-1], counts
    )
    clipped: Ints = np.clip(words, 0, np.repeat(np.maximum(np.diff(words_before) - 1, 0), counts))
    return clipped


def _wordpiece_words(definition: Definition, ids: Ints, bounds: Ints) -> Ints:
    rule, vocabulary = word_rule(definition.config), definition.vocabulary
    prefix = rule.prefix.encode() if rule else b""

    def starts_word(id_: int) -> bool:
        piece = vocabulary.pieces[id_] or prefix
        return id_ in vocabulary.added or piece == prefix or not piece.startswith(prefix)

    starts = np.bincount(ids) > 0
    starts[starts] = [starts_word(id_) for id_ in np.flatnonzero(starts).tolist()]
    started = np.cumsum(starts[ids])
    words: Ints = started - started[np.repeat(bounds[:-1], np.diff(bounds))]
    return words


def _trimmed(texts: list[str], offsets: Ints, counts: Ints, spaces: str) -> Ints:
    """Without the spaces at each token's two ends. A token of spaces alone is empty, at its end."""
    is_space, starts = _find(texts, spaces)
    shift = np.repeat(starts[:-1], counts)
    begin, end = offsets[:, 0] + shift, offsets[:, 1] + shift
    # Each round moves only the tokens that still have a space to lose.
    for edge, step, inside in ((begin, 1, 0), (end, -1, -1)):
        moving = np.flatnonzero((begin < end) & is_space[edge + inside])
        for _ in range(16):
            edge[moving] += step
            moving = moving[(begin[moving] < end[moving]) & is_space[edge[moving] + inside]]
        for token in moving.tolist():
            others = ~is_space[begin[token] : end[token]][::step]
            edge[token] += step * (others.argmax() if others.any() else len(others))
    return np.stack([begin - shift, end - shift], axis=1)
