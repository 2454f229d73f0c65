"""Between a tokenizer's policies and the search, which knows only bytes and keys."""

import dataclasses
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from ..core import plan
from ..core.config import word_rule
from ..core.definition import Definition
from ..core.engine import Engine
from ..core.growth import why_never_matched
from ..core.unicode import word_pattern
from ..core.vocabulary import Vocabulary
from .sample import Sample

BYTES = tuple(bytes([value]) for value in range(256))


def matched_keys(engine: Engine) -> dict[bytes, None]:
    """A key is a piece as the trie holds it."""
    rule, pieces = word_rule(engine.definition.config), engine.matchable
    return dict.fromkeys(filter(None, plan.wordpiece_keys(pieces, rule)[0] if rule else pieces))


class PolicyAdapter:
    """What can be added to `base`."""

    def __init__(self, base: Engine) -> None:
        self._base, self._rule = base, word_rule(base.definition.config)
        self.keys = matched_keys(base)
        tokens = base.definition.vocabulary.added.values()
        vocabulary = Vocabulary((*BYTES, *[None] * len(tokens)), dict(enumerate(tokens, 256)))
        config = base.definition.config.replace(fallback="bytes", wordpiece=False)
        self._byte_engine = Engine(Definition(vocabulary, config))

    def _bytes_and_tokens(self, text: bytes) -> NDArray[np.int32]:
        """The normalized bytes, with a number over 255 for each added token."""
        return self._byte_engine.encode_arrays((text,), plan.Recognize.ALL).ids

    def piece(self, key: bytes) -> bytes:
        if self._rule is None:
            return key
        return key[1:] if key.startswith(b" ") else self._rule.prefix.encode() + key

    def key(self, piece: bytes) -> bytes | None:
        return plan.wordpiece_keys((piece,), self._rule)[0][0] if self._rule else piece

    def has_id(self, key: bytes) -> bool:
        return key in self.keys or self.piece(key) in self._base.names.by_bytes

    def why_unfit(self, piece: bytes) -> str | None:
        if reason := why_never_matched(self._base, piece):
            return reason
        # Added tokens are cut out of the sample, but normalizing can spell them anew.
        holds_token = self._bytes_and_tokens(self.key(piece) or b"").max(initial=0) > 0xFF
        return "it holds an added token" if holds_token else None

    def is_usable(self, key: bytes) -> bool:
        piece = self.piece(key)
        return self.key(piece) == key and not self.has_id(key) and not self.why_unfit(piece)

    def as_matched(self, sample: Sample) -> Sample:
        """The text as it reaches the trie. An added token becomes a byte that no piece can hold."""
        rule = self._rule
        words = word_pattern(rule.split) if rule else None

        def rewrite(text: bytes) -> bytes:
            seen = np.minimum(self._bytes_and_tokens(text), 0xFF).astype(np.uint8).tobytes()
            if rule and words:
                found = words.findall(seen.replace(b"\xff", b" ").decode("utf-8", "replace"))
                seen = "".join(f" {w}" for w in found if len(w) <= rule.max_word_length).encode()
            return text if seen == text else seen

        return dataclasses.replace(sample, texts=tuple(map(rewrite, sample.texts)))

    def missing_characters(self, sample: Sample) -> list[bytes]:
        """Keys for what would be unknown without them, most widespread first.

        The token count cannot choose these: an unknown token is as short as a piece.
        """
        if self._base.definition.config.fallback != "unk":
            return []
        spread = Counter[str]()
        seen: set[str] = set()
        whole = sample.part(0, sample.size)
        for text, document, following in zip(
            whole.texts, whole.documents, [*whole.documents[1:], None], strict=True
        ):
            characters = text.decode("utf-8", "ignore")
            if self._rule:
                words = set(filter(None, characters.split(" ")))
                seen.update([" " + word[0] for word in words], *[word[1:] for word in words])
            else:
                seen.update(characters)
            if following != document:
                spread.update(seen)
                seen.clear()
        ranked = sorted(spread, key=lambda text: (-spread[text], text))
        keys = [text.encode() for text in ranked if spread[text] > 1 or text.isascii()]
        return [key for key in keys if self.is_usable(key)]
