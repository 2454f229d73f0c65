"""Heals a prompt, which means taking back its last tokens for a model to write them again.

With the pieces ` import` and ` important`, the prompt `It is importa` ends in ` import`, `a`, which
no training text did. So both tokens are taken back. The next token must be ` important`, or else
` import` and then a token that starts with `a`.

`Healer` lists every way in which a longer text can tokenize the prompt. The ids that all of those
ways share stay in the prompt, and the remaining ids are what the model may write.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ..support.sequences import shared_length
from . import plan
from .backend import Ids
from .config import SentencePieceNormalization, templates, word_rule
from .coverings import Branch, Coverings, branch
from .engine import Engine, as_row
from .growth import why_policies_exclude
from .plan import Recognize, matched_ids
from .readings import Match, TokenReader, end_of, prefix_range
from .reference.traced import char_before
from .streaming import ArrayStream
from .unicode import word_pattern

# The encoder cuts out raw added tokens, then normalized ones, and matches pieces in what is left.
_RAW, _NORMALIZED, _PIECES = range(3)


class HealedPrompt:
    """A prompt without the tokens that a continuation could change. `Tokenizer.heal` makes one.

    Args:
        ids: Internal.
        rest: Internal.
        coverings: Internal.

    Attributes:
        ids: The ids that stay. Give these to the model.
        rest: The bytes that were taken back, which the model must write first.

    Example:
        >>> healed = build(["It", " is", " import", " important"]).heal("It is importa")
        >>> healed.ids, healed.rest
        ([0, 1], b' importa')
    """

    def __init__(
        self, ids: list[int], rest: bytes = b"", coverings: Coverings | None = None
    ) -> None:
        self.ids, self.rest = ids, rest
        self._coverings = coverings or Coverings([], [])

    def allowed(self, generated: Iterable[int] = ()) -> list[int] | None:
        """List the ids that may come next, or return None once the model may write any id.

        Args:
            generated: The ids that the model has written so far.

        Example:
            >>> healed = build(["It", " is", " import", " important"]).heal("It is importa")
            >>> healed.allowed(), healed.allowed([3])
            ([2, 3], None)
        """
        return self._coverings.allowed(as_row(generated))


def leading_ids(engine: Engine) -> list[int]:
    """Returns the ids that the template puts before a single text."""
    texts = [text for text, _ in templates(engine.definition.config)[0]]
    return [engine.added_ids[text] for text in texts[: texts.index("$A")]]


class Healer:
    """Heals prompts for one engine, and holds the tables that this needs.

    In its private methods, `stage` is the first stage of the encoder that a text has yet to pass,
    and `starts` says whether that text is the start of the prompt.
    """

    def __init__(self, engine: Engine) -> None:
        definition = engine.definition
        self._engine, self._config = engine, definition.config
        self._surfaces = plan.decoded_bytes(definition.vocabulary, definition.config)
        self._special = {id_ for id_, t in definition.vocabulary.added.items() if t.special}
        self._unknown = engine.find(self._config.unk) if self._config.fallback == "unk" else None
        self._readers = [TokenReader(engine.added_tokens(normalized=n)) for n in (False, True)]
        # This second engine matches text that is already normalized. It shares the first's trie.
        self._matcher = engine.derive(
            definition.reconfigured(normalization="none", lowercase=False)
        )
        pieces = sorted(
            (self._surfaces[id_] or b"", id_)
            for piece, id_ in matched_ids(engine.matchable).items()
            if not why_policies_exclude(engine, piece)
        )
        self._piece_texts = [text for text, _ in pieces]
        self._piece_ids = np.array([id_ for _, id_ in pieces], np.int32)
        self._longest_piece = max(map(len, self._piece_texts), default=0)

    def pieces_starting_with(self, prefix: bytes) -> Ids:
        """Returns the ids that ordinary text can produce and whose bytes start with `prefix`."""
        return self._piece_ids[prefix_range(self._piece_texts, prefix)]

    def heal_text(
        self, text: str | bytes, recognize: Recognize, *, starts_text: bool = True
    ) -> HealedPrompt:
        """Heals a text. The ids that stay are a prefix of those that the text has alone.

        Only the tail after the last safe cut is examined, since no continuation can change the ids
        before it.
        """
        stream = ArrayStream(self._engine, recognize, starts_text=starts_text)
        final_ids: list[int] = stream.feed(text).tolist()
        tail, starts_text = stream.buffered_text()
        own = _encode(self._engine, tail, recognize, starts_text)
        if not own:
            return HealedPrompt(final_ids)
        branches = [*self._ending_with(own), *self._branches([], tail, recognize, starts_text)]
        if any(len(each.last_ids) == 0 for each in branches):
            # A longer text may have no id for the tail at all, so no next id can be ruled out.
            return HealedPrompt(final_ids, self._text(own), Coverings(own, []))
        # The ids with which every branch starts cannot change, so they stay in the prompt.
        kept = shared_length([each.stem for each in branches])
        coverings = Coverings(own[kept:], (b._replace(stem=b.stem[kept:]) for b in branches))
        if len(own) == kept + 1 and coverings.allowed([]) == [own[kept]]:
            # The model could only repeat the last id, so that id stays as well.
            return HealedPrompt(final_ids + own)
        return HealedPrompt(final_ids + own[:kept], self._text(own[kept:]), coverings)

    def heal_ids(self, ids: list[int]) -> HealedPrompt:
        """Heals the text after the last special token, and keeps the ids before what it takes back.

        The ids need not be those that the encoder would give. If the text that is taken back starts
        inside one of them, that id stays, and the text after it is healed alone.
        """
        start = len(ids)
        while start and ids[start - 1] not in self._special:
            start -= 1
        while start < len(ids):
            text = self._text(ids[start:])
            starts_text = self._starts_prefixed_text(ids, start)
            if starts_text and ids[start] not in self._engine.definition.vocabulary.added:
                text = text.removeprefix(b" ")
            healed = self.heal_text(text, Recognize.ORDINARY, starts_text=starts_text)
            kept, size = len(ids), 0
            while kept > start and size < len(healed.rest):
                kept -= 1
                size += len(self._surfaces[ids[kept]] or b"")
            if self._text(ids[kept:]) == healed.rest:
                healed.ids = ids[:kept]
                return healed
            start = kept + 1
        return HealedPrompt(ids)

    def _starts_prefixed_text(self, ids: list[int], start: int) -> bool:
        """Tells whether the id at `start` is the first of a text under `add_prefix_space`.

        Such an id begins with the added space, or else is an added token, which gets no space.
        The second case matters because a `single_word` token can turn back into ordinary text.
        """
        if not self._config.add_prefix_space or ids[:start] not in ([], leading_ids(self._engine)):
            return False
        is_added = ids[start] in self._engine.definition.vocabulary.added
        return is_added or self._text(ids[start : start + 1]).startswith(b" ")

    def _branches(
        self, stem: list[int], text: bytes, recognize: Recognize, starts: bool, stage: int = _RAW
    ) -> Iterator[Branch]:
        """Yields the ways to tokenize a text that may go on, each after the ids of `stem`."""
        if stage == _PIECES:
            yield from self._piece_branches(stem, text, starts)
            return
        text = self._prepared(text, starts, stage)
        for matches, end, last_ids, overlap in self._readers[stage].readings(text, recognize):
            ids = stem + self._ids_through(matches, text, recognize, starts, stage)
            last, last_starts = text[end_of(matches) : end], starts and not matches
            if last_ids:
                ids += self._ids(last, recognize, last_starts, stage + 1)
                # Under WordPiece, an added token decodes with a space before it.
                if self._config.wordpiece:
                    overlap += 1
                yield branch(ids, last_ids, overlap)
            else:
                yield from self._branches(ids, last, recognize, last_starts, stage + 1)

    def _piece_branches(self, stem: list[int], text: bytes, starts: bool) -> Iterator[Branch]:
        """Yields the ways to match pieces in a normalized text that may go on.

        Greedy matching departs from the text's own ids only where a piece starts at one of their
        boundaries and runs past the end of the text.
        """
        own = _encode(self._matcher, text, Recognize.NONE, starts)
        yield from self._ending_with(stem + own)
        if self._last_word_is_finished(text):
            return
        rest = b""
        for index in reversed(range(len(own))):
            rest = (self._surfaces[own[index]] or b"") + rest
            if own[index] == self._unknown or len(rest) > self._longest_piece:
                break
            if len(longer := self.pieces_starting_with(rest)):
                yield Branch(stem + own[:index], longer, len(rest))

    def _last_word_is_finished(self, text: bytes) -> bool:
        """Tells whether, under WordPiece, no later text can join the last word of this text."""
        if (rule := word_rule(self._config)) is None:
            return False
        # Whitespace and BERT's punctuation are the characters that form no word with themselves.
        last = char_before(text, len(text))
        return not word_pattern(rule.split).fullmatch(last + last)

    def _ending_with(self, ids: list[int]) -> Iterator[Branch]:
        """Yields the branch in which the last of these ids ends where the text does.

        If the text gave no ids, as whitespace does under WordPiece, the branch has no last id.
        """
        yield branch(ids[:-1], ids[-1:], len(self._text(ids[-1:])))

    def _ids(self, text: bytes, recognize: Recognize, starts: bool, stage: int) -> list[int]:
        """Tokenizes a text that an added token follows, from the given stage on."""
        if stage == _PIECES:
            return _encode(self._matcher, text, Recognize.NONE, starts)
        text = self._prepared(text, starts, stage)
        matches = self._readers[stage].matches(text, recognize)
        ids = self._ids_through(matches, text, recognize, starts, stage)
        return ids + self._ids(
            text[end_of(matches) :], recognize, starts and not matches, stage + 1
        )

    def _ids_through(
        self, matches: Sequence[Match], text: bytes, recognize: Recognize, starts: bool, stage: int
    ) -> list[int]:
        """Tokenizes a text up to the end of the last of these matches of added tokens."""
        ids, done = [], 0
        for id_, begin, end in matches:
            ids += [*self._ids(text[done:begin], recognize, starts and not done, stage + 1), id_]
            done = end
        return ids

    def _prepared(self, text: bytes, starts: bool, stage: int) -> bytes:
        """Returns the text in which the added tokens of a stage are searched for."""
        if stage == _RAW:
            return text
        text, kind = self._engine.normalize(text), self._config.normalization
        if starts and isinstance(kind, SentencePieceNormalization) and kind.collapse_spaces:
            return text.lstrip(b" ")
        return text

    def _text(self, ids: Iterable[int]) -> bytes:
        """Returns the bytes that ids have in the middle of a text."""
        return self._engine.decode(ids, starts_text=False)


def _encode(engine: Engine, text: bytes, recognize: Recognize, starts_text: bool) -> list[int]:
    """Returns the ids of a text that may go on, so that no space is stripped from its end."""
    encoded = engine.encode_arrays((text,), recognize, starts_text=starts_text, ends_text=False)
    ids: list[int] = encoded.ids.tolist()
    return ids
