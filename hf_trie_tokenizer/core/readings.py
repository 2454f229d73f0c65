"""Finds every way in which added tokens can be cut out of a text that is not finished.

Each such way is a *reading*. A finished text has one reading, which `reference/added_tokens.py`
specifies. Text that follows can change the reading of the end in three ways. It can complete a
token that has begun. It can make a match fail, as a letter does after a `single_word` token. And it
can bring an `lstrip` token, which takes the whitespace before it.
"""

import bisect
import codecs
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from .plan import Recognize, TokenFields
from .reference.traced import char_at, char_before, decode, encode
from .unicode import is_word_character, whitespace


class Match(NamedTuple):
    """An added token and its byte offsets in a text, including any whitespace that it strips."""

    id: int
    begin: int
    end: int


class Reading(NamedTuple):
    """One way to cut the added tokens out of an unfinished text.

    Attributes:
        matches: The added tokens that lie wholly in the text.
        end: The offset at which the ordinary text after those matches ends.
        last_ids: The added tokens of which one starts at `end` and runs past the text. If there are
            none, the ordinary text may go on.
        overlap: How many bytes of such a token are already in the text.
    """

    matches: tuple[Match, ...]
    end: int
    last_ids: tuple[int, ...] = ()
    overlap: int = 0


class TokenReader:
    """Finds the readings for one set of added tokens: the raw ones, or the normalized ones."""

    def __init__(self, tokens: Iterable[TokenFields]) -> None:
        self._tokens = {token.text: token for token in tokens}
        self._texts = sorted(self._tokens)
        self._lengths = sorted(set(map(len, self._texts)), reverse=True)
        self._first_bytes = {text[0] for text in self._texts}
        self._with_flags = [
            t for t in self._tokens.values() if t.single_word or t.lstrip or t.rstrip
        ]
        self._spaces = [char.encode() for char in whitespace()]
        self._space_run = re.compile(b"(?:%b)*" % b"|".join(map(re.escape, self._spaces)))

    def matches(self, text: bytes, recognize: Recognize) -> tuple[Match, ...]:
        """Returns the added tokens of a text to which nothing can be appended."""
        return self._scan(text, recognize, word_follows=False)[-1].matches

    def readings(self, text: bytes, recognize: Recognize) -> set[Reading]:
        """Returns each reading that further text can lead to without making a special token."""
        readings = set(self._scan(text, recognize, word_follows=False))
        if any(token.single_word for token in self._with_flags):
            readings.update(self._scan(text, recognize, word_follows=True))
        if self._with_flags:
            for matches in [reading.matches for reading in readings if not reading.last_ids]:
                readings.update(self._stripping_the_end(text, matches))
        return readings

    def _scan(self, text: bytes, recognize: Recognize, *, word_follows: bool) -> list[Reading]:
        """Matches from the left, and lists the readings in which a match runs past the end.

        The last item is the reading in which no match does. `word_follows` says whether to assume a
        word character after the text, or in place of a character that the text ends inside.
        """
        readings: list[Reading] = []
        matches: list[Match] = []
        at = 0
        while at < len(text):
            if text[at] not in self._first_bytes:
                at += 1
                continue
            if len(text) - at < self._lengths[0]:
                readings += self._completions(text, at, tuple(matches), recognize)
            begin, token = at, self._longest_at(text, at)
            at += len(token.text) if token else 1
            if token is None or (token.special and recognize != Recognize.ALL):
                continue
            if token.single_word:
                if any(map(is_word_character, (char_before(text, begin), char_at(text, at)))):
                    continue
                if word_follows and not token.special and not _has_character(text[at : at + 4]):
                    continue
            if match := self._stripped(text, token, begin, end_of(matches)):
                matches.append(match)
                if token.special:
                    readings.clear()  # A special token is never taken back.
        return [*readings, Reading(tuple(matches), len(text))]

    def _longest_at(self, text: bytes, at: int) -> TokenFields | None:
        """Returns the longest token whose text starts at the offset `at`, whatever its flags."""
        candidates = (self._tokens.get(text[at : at + length]) for length in self._lengths)
        return next(filter(None, candidates), None)

    def _stripped(self, text: bytes, token: TokenFields, begin: int, taken: int) -> Match | None:
        """Returns the match of a token at `begin`, widened by the whitespace that it strips.

        `taken` is the offset at which the previous match ended. The result is None for an `lstrip`
        token that lies wholly in the whitespace which that match took.
        """
        end = begin + len(token.text)
        if token.rstrip:
            spaces = self._space_run.match(text, max(end, taken))
            assert spaces is not None, "the pattern also matches no text"
            end = spaces.end()
        if not token.lstrip:
            return Match(token.id, begin, end)
        return Match(token.id, _before_spaces(text, begin, taken), end) if end > taken else None

    def _completions(
        self, text: bytes, at: int, matches: tuple[Match, ...], recognize: Recognize
    ) -> list[Reading]:
        """Lists the readings in which a match starts at `at`, and ends in the text that follows."""
        begun = text[at:]
        tokens = [self._tokens[t] for t in self._texts[prefix_range(self._texts, begun)]]
        tokens = [t for t in tokens if t.text != begun]
        if recognize == Recognize.ALL:
            tokens = [t for t in tokens if not t.special]
        readings = []
        # A match that fails still hides the shorter tokens inside it, so the rest of the text may
        # be ordinary. An `lstrip` token fails if it lies in whitespace that the last token took.
        is_taken = at < end_of(matches)
        if any(t.special or t.single_word or (t.lstrip and is_taken) for t in tokens):
            readings.append(Reading(matches, len(text)))
        follows_word = is_word_character(char_before(text, at))
        tokens = [t for t in tokens if not t.special and not (t.single_word and follows_word)]
        if ids := tuple(t.id for t in tokens if not t.lstrip):
            readings.append(Reading(matches, at, ids, len(begun)))
        if ids := tuple(t.id for t in tokens if t.lstrip):
            begin = _before_spaces(text, at, end_of(matches))
            readings.append(Reading(matches, begin, ids, len(begun)))
        return readings

    def _stripping_the_end(self, text: bytes, matches: tuple[Match, ...]) -> Iterator[Reading]:
        """Yields the readings in which a token takes the whitespace at the end of the text."""
        # The text may stop inside a whitespace character.
        starts = (space[:size] for space in self._spaces for size in range(1, len(space)))
        end = len(text) - max(map(len, filter(text.endswith, starts)), default=0)
        lstrip_ids = tuple(t.id for t in self._with_flags if t.lstrip and not t.special)
        if lstrip_ids and (begin := _before_spaces(text, end, end_of(matches))) < len(text):
            yield Reading(matches, begin, lstrip_ids)
        rstrip_ids = {t.id for t in self._with_flags if t.rstrip}
        if matches and matches[-1].id in rstrip_ids and matches[-1].end == end:
            yield Reading((*matches[:-1], matches[-1]._replace(end=len(text))), len(text))


def end_of(matches: Sequence[Match]) -> int:
    """Returns the offset at which the last match ends, or 0 if there is no match."""
    return matches[-1].end if matches else 0


def prefix_range(texts: list[bytes], prefix: bytes) -> slice:
    """Returns the slice of a sorted list in which the texts start with `prefix`."""
    first = bisect.bisect_left(texts, prefix)
    return slice(first, bisect.bisect_right(texts, prefix, first, key=lambda t: t[: len(prefix)]))


def _before_spaces(text: bytes, end: int, earliest: int) -> int:
    """Returns the start of the whitespace that ends at `end`, but no offset before `earliest`."""
    return earliest + len(encode(decode(text[earliest:end]).rstrip(whitespace())))


def _has_character(data: bytes) -> bool:
    """Tells whether the bytes hold more than the first part of one UTF-8 character."""
    return bool(codecs.getincrementaldecoder("utf-8")("replace").decode(data))
