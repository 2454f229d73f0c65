"""Token healing: taking back the last tokens of a prompt, for a model to write them again.

With the pieces ` import` and ` important`, `It is importa` ends in ` import`, `a`, which no
training text did. So both are taken back, and the next token is ` important`, or else ` import`
and then one that starts with `a`.
"""

import bisect
import itertools
from collections.abc import Iterable, Iterator, Sequence

from . import plan
from .engine import Engine, as_row
from .growth import why_policies_exclude
from .plan import matched_ids
from .unicode import whitespace


class Surfaces:
    """The ids that ordinary text can produce, by the bytes that they decode to."""

    def __init__(self, engine: Engine) -> None:
        vocabulary = engine.definition.vocabulary
        self.of = plan.surfaces(vocabulary, engine.definition.config)
        self._engine, self._added = engine, vocabulary.added
        emitted = matched_ids(engine.matchable)
        pieces = {id_ for piece, id_ in emitted.items() if not why_policies_exclude(engine, piece)}
        tokens = {id_ for id_, token in vocabulary.added.items() if not token.special}
        self.pieces, self._tokens, self._all = map(self._sorted, (pieces, tokens, pieces | tokens))
        self._ids = dict(self._all)
        self._longest = max(map(len, self._ids), default=0)
        self._longest_token = max((len(surface) for surface, _ in self._tokens), default=0)
        self._strips = any(vocabulary.added[id_].lstrip for id_ in tokens)

    def _sorted(self, ids: Iterable[int]) -> list[tuple[bytes, int]]:
        return sorted((self.of[id_] or b"", id_) for id_ in ids)

    def settled(self, ids: Sequence[int]) -> int:
        """How many of a text's ids stay, whatever ordinary text follows."""
        kept, rest = len(ids), b""
        for place in reversed(range(len(ids))):
            token = self._added.get(ids[place])
            # Only a token that strips a long run of spaces reaches further than the longest piece.
            if (token and token.special) or (len(rest) > self._longest and kept > place + 1):
                break
            rest = (surface := self._surface(ids[place])) + rest
            # A word that goes on undoes a token that must stand alone.
            may_grow = bool(token and token.single_word and place == len(ids) - 1)
            may_grow |= any(found != rest for found, _ in starting_with(self._all, rest))
            if may_grow or any(at < len(surface) for at in self._token_starts(rest)):
                kept = place
        return kept

    def allowed(self, rest: bytes) -> list[int]:
        """Each id that some text starting with `rest` starts with."""
        ids = {id_ for _, id_ in starting_with(self._all, rest)}
        for end in [len(rest), *self._token_starts(rest)]:
            starts = (rest[:size] for size in range(min(end, self._longest), 0, -1))
            if longest := next(filter(self._ids.__contains__, starts), None):
                ids.add(self._ids[longest])
        return sorted(ids)

    def text(self, ids: Iterable[int]) -> bytes:
        return b"".join(map(self._surface, ids))

    def _surface(self, id_: int) -> bytes:
        if not 0 <= id_ < len(self.of) or (surface := self.of[id_]) is None:
            raise self._engine.unknown_id(id_)
        return surface

    def _token_starts(self, text: bytes) -> Iterator[int]:
        """Where an added token could start and run past the end, with any spaces that it takes."""
        for at in range(max(0, len(text) - self._longest_token), len(text) + self._strips):
            found = [i for token, i in starting_with(self._tokens, text[at:]) if token != text[at:]]
            if found:
                yield at
            if any(self._added[id_].lstrip for id_ in found):
                before = text[:at].decode("utf-8", "surrogateescape").rstrip(whitespace())
                yield len(before.encode("utf-8", "surrogateescape"))


def starting_with(entries: list[tuple[bytes, int]], start: bytes) -> Iterator[tuple[bytes, int]]:
    first = bisect.bisect_left(entries, (start, 0))
    following = map(entries.__getitem__, range(first, len(entries)))
    return itertools.takewhile(lambda entry: entry[0].startswith(start), following)


class HealedPrompt:
    """A prompt without the tokens that a continuation could change. `Tokenizer.heal` makes one.

    Args:
        surfaces: Internal.
        ids: Internal.

    Attributes:
        ids: The ids that stay. Give these to the model.
        rest: The bytes that were taken back, which the model must write first.

    Example:
        >>> healed = build(["It", " is", " import", " important"]).heal("It is importa")
        >>> healed.ids, healed.rest
        ([0, 1], b' importa')
    """

    def __init__(self, surfaces: Surfaces, ids: Sequence[int]) -> None:
        kept = surfaces.settled(ids)
        self._surfaces = surfaces
        self.ids, self.rest = list(ids[:kept]), surfaces.text(ids[kept:])

    def allowed(self, generated: Iterable[int] = ()) -> list[int] | None:
        """List the ids that may come next, or give None once any may.

        Args:
            generated: The ids that the model has written so far.

        Example:
            >>> healed = build(["It", " is", " import", " important"]).heal("It is importa")
            >>> healed.allowed(), healed.allowed([3])
            ([2, 3], None)
        """
        rest, known = self.rest, self._surfaces.of
        for id_ in as_row(generated):
            surface = known[id_] if 0 <= id_ < len(known) else None
            # It has either covered the rest, or left the prompt as a hopeless beam does.
            if not surface or not rest.startswith(surface):
                return None
            rest = rest[len(surface) :]
        return (self._surfaces.allowed(rest) or None) if rest else None
