"""Candidates for new pieces: runs of tokens that often stand together."""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from .kinds import KINDS, outlines
from .matcher import Matcher
from .rules import MAX_BYTES, PieceRules
from .sample import Sample

MAX_TEXT_BYTES = 48 * 2**20  # A place among its tokens must fit in `_PLACE_BITS`.
_PLACE_BITS = 26
_LONGEST_RUN = 4  # Enough for the bytes of any character.
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_IN_WORD = np.array([first in b"aj" and second in b"aj" for first in KINDS for second in KINDS])

Places = NDArray[np.int32]


def propose(matcher: Matcher, sample: Sample, rules: PieceRules) -> Iterator[bytes]:
    """Strings that fit, best first by the tokens that they would save if they did no harm."""
    ids, bounds = matcher.tokenize(sample)
    documents = np.repeat(sample.documents.astype(np.int32), np.diff(bounds))
    pairs = _pairs_of_kinds(matcher.pieces, ids)
    # Most tokens cannot be in one piece with the next, which saves counting them.
    can_start = np.append(rules.neighbours.take(pairs), False)
    cuts_word = np.concatenate([[False], _IN_WORD.take(pairs), [False]])  # Before each token.
    del pairs
    can_start[bounds[bounds > 0] - 1] = cuts_word[bounds] = False
    found = []
    for length in range(2, _LONGEST_RUN + 1):
        examples, counts, places = _count_runs(ids, documents, can_start, length)
        found.append((counts * (length - 1), examples, examples + length))
        # A run recurs only if the two shorter runs within it do.
        can_start = np.zeros(len(ids), bool)
        can_start[places] = True
        can_start[:-1] &= can_start[1:]
    savings, firsts, lasts = map(np.concatenate, zip(*found, strict=True))

    offsets = np.zeros(len(ids) + 1, np.int32)
    np.cumsum(np.array(list(map(len, matcher.pieces)), np.int32)[ids], out=offsets[1:])
    order = np.argsort(-savings, kind="stable")
    order = order[(offsets[lasts] - offsets[firsts] <= MAX_BYTES)[order]]
    runs = np.stack([firsts, lasts], axis=1)[order]
    return _strings(b"".join(sample.texts), offsets[runs], ~cuts_word[runs].any(axis=1), rules)


def _strings(
    text: bytes, spans: Places, are_whole_words: NDArray[np.bool_], rules: PieceRules
) -> Iterator[bytes]:
    for start in range(0, len(spans), 4096):
        some = slice(start, start + 4096)
        strings = [text[first:last] for first, last in spans[some].tolist()]
        yield from itertools.compress(strings, rules.fits(strings, are_whole_words[some].tolist()))


def _pairs_of_kinds(pieces: tuple[bytes, ...], ids: NDArray[np.int32]) -> NDArray[np.uint8]:
    """What meets between each token and the next, as a place in a square table of `KINDS`."""
    each = outlines(pieces)
    # What can follow a line break, can follow any whitespace after it.
    last = np.array([KINDS.index(b"n" if b"n" in o else o[-1:]) for o in each], np.uint8)
    first = np.array([KINDS.index(o[:1]) for o in each], np.uint8)
    return last.take(ids[:-1]) * np.uint8(len(KINDS)) + first.take(ids[1:])


def _count_runs(
    ids: NDArray[np.int32], documents: Places, can_start: NDArray[np.bool_], length: int
) -> tuple[Places, NDArray[np.int64], Places]:
    """For each run that two documents have: one place where it starts, and its count outside the
    document that has it most. Then every place where such a run starts.
    """
    places = np.flatnonzero(can_start)
    if not len(places):
        return np.zeros(0, np.int32), places, np.zeros(0, np.int32)
    # Sorting by hash and then place groups equal runs by document. A rare collision only spoils a
    # proposal.
    keys = np.zeros(len(places), np.uint64)
    for step in range(length):
        keys += ids[step:].take(places).view(np.uint32)
        keys *= _MIXER
    keys >>= _PLACE_BITS
    keys <<= _PLACE_BITS
    keys |= places.view(np.uint64)
    del places
    keys.sort()
    starts = keys.astype(np.int32) & 2**_PLACE_BITS - 1
    keys >>= _PLACE_BITS
    is_new_run = _changes(keys)
    del keys
    stretches = np.flatnonzero(is_new_run | _changes(documents.take(starts)))
    runs = np.flatnonzero(is_new_run)
    counts = np.diff(runs)
    first_stretches = np.flatnonzero(is_new_run[stretches[:-1]])
    elsewhere = counts - np.maximum.reduceat(np.diff(stretches), first_stretches)
    recurs = elsewhere > 0
    return starts[runs[:-1][recurs]], elsewhere[recurs], starts[np.repeat(recurs, counts)]


def _changes(values: NDArray[np.generic]) -> NDArray[np.bool_]:
    """Where a value differs from the one before, with both ends."""
    return np.concatenate([[True], values[1:] != values[:-1], [True]])
