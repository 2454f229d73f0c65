"""Checks the options of `train`, and derives the trainer's rules and budgets from them."""

import numbers
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, replace
from typing import Self

from ..core.config import Config
from ..core.engine import Engine
from ..core.vocabulary import MAX_PIECE_BYTES, as_text, piece_bytes, quote
from ..support.errors import checked_flag, checked_int, refuse_dataframe
from . import digits as groups
from .counting import Budgets
from .policy_adapter import PolicyAdapter
from .rules import WORD, WORDPIECE, PieceRules, has_phrases

PHRASE_SHARE = 0.12
SAMPLE_MB = 10_000
# The sample of running text grows with the number of phrases to learn, between two limits.
_RUNNING_BYTES_PER_PHRASE = 5000
_MIN_RUNNING_BYTES = 2**24
_MAX_RUNNING_BYTES = 2**26


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """Holds the keyword arguments of `train` that say how to learn, as the user gave them.

    `train` describes each field. A field is checked only when it is used.
    """

    weights: Mapping[str, float] | None = None
    by: str | None = None
    balance: float | None = None
    digits: int | None = None
    required: Iterable[str] = ()
    max_length: int | None = None
    phrases: bool | None = None
    phrase_share: float | None = None
    sample_mb: int | None = None
    seed: int = 0
    threads: int | None = None
    progress: bool | None = None

    def like(self, other: Engine) -> Self:
        """Returns options that learn phrases if `other` has phrases, unless the user chose."""
        if self.phrases is not None or self.phrase_share is not None:
            return self
        return replace(self, phrases=has_phrases(list(filter(None, other.matchable))))

    def share_of_phrases(self, config: Config) -> float:
        """Returns the share of the learned ids that go to phrases, which is 0 without phrases."""
        phrases = None if self.phrases is None else checked_flag(self.phrases, "phrases")
        share = self.phrase_share
        if share is None:
            share = PHRASE_SHARE if phrases else 0
        elif isinstance(share, bool) or not isinstance(share, numbers.Real):
            raise TypeError(f"phrase_share must be a number, not {share!r:.60}")
        elif not 0 <= share <= 1:
            raise ValueError(f"phrase_share must be from 0 to 1, such as 0.1, not {share}")
        elif share and phrases is False:
            raise ValueError("phrase_share asks for phrases, which are turned off")
        if share and config.wordpiece:
            raise ValueError("WordPiece splits text into words, so it cannot have phrases")
        return float(share)

    def budgets(self, phrases: int) -> Budgets:
        """Returns the limits on text. Running text is kept only if `phrases` is above 0."""
        megabytes = SAMPLE_MB if self.sample_mb is None else self.sample_mb
        limit = 10**6 * checked_int(megabytes, "sample_mb", 1, 10**6)
        if not phrases:
            return Budgets(limit, 0)
        running = max(_MIN_RUNNING_BYTES, _RUNNING_BYTES_PER_PHRASE * phrases)
        return Budgets(limit, min(limit, running, _MAX_RUNNING_BYTES))

    def rules(self, config: Config, vocab_size: int, base: Engine | None) -> PieceRules:
        """Returns the rules for new pieces. `base` is the tokenizer that is extended, if any."""
        longest = MAX_PIECE_BYTES
        if self.max_length is not None:
            longest = min(checked_int(self.max_length, "max_length", 1), longest)
        if self.digits is not None:
            if (digits := groups.checked_group_size(self.digits)) > longest:
                raise ValueError(f"digits={digits} needs longer pieces than max_length={longest}")
        elif base:
            digits = groups.guaranteed_group_size(base)
        elif config.fallback == "unk":
            digits = 0
        else:
            digits = min(groups.default_group_size(vocab_size), longest)
        return PieceRules(WORDPIECE if config.wordpiece else WORD, digits, longest)

    def required_keys(self, rules: PieceRules, adapter: PolicyAdapter) -> list[bytes]:
        """Returns the keys that must get a new id: the digit groups, and then `required`.

        Raises:
            ValueError: If a required piece could never be matched or is too long, or if a required
                piece or a piece of the base would break the rule for digits.
        """
        refuse_dataframe(self.required, "required")
        if isinstance(self.required, str | bytes) or not isinstance(self.required, Iterable):
            raise TypeError('required must be a list of pieces, such as list("ACGT")')
        pieces = list(map(piece_bytes, self.required))
        keys = dict.fromkeys(groups.group_keys(rules.digits, rules.word is WORDPIECE))

        def breaks_groups(key: bytes) -> bool:
            return bool(rules.digits and groups.has_digit(key)) and key not in keys

        if offender := next(filter(breaks_groups, adapter.keys), None):
            raise ValueError(
                f"digits={rules.digits} cannot hold, since the base has the piece "
                f"{quote(adapter.piece(offender))} and ids never go away. Leave digits out"
            )
        if isinstance(self.required, Set):
            pieces.sort()  # The order of a set differs between processes, and ids must not.
        for piece in pieces:
            key = adapter.key(piece)
            if key and adapter.has_id(key):
                continue
            if not piece:
                raise ValueError("one of the required pieces is empty")
            subject = f"the required piece {quote(piece)}"
            if (reason := adapter.reach.why_never_matched(piece)) or key is None:
                raise ValueError(f"{subject} would never be matched: {reason or 'it has a space'}")
            if breaks_groups(key):
                raise ValueError(
                    f"{subject} would break the rule that cuts numbers into groups of "
                    f"{rules.digits}. To do without that rule, pass digits=0 (--digits 0)"
                )
            text = key.lstrip(b" ") if rules.word is WORDPIECE else key
            if len(as_text(text) or text) > rules.max_length:
                raise ValueError(f"{subject} is longer than {rules.max_length:,} characters")
            keys[key] = None
        return [key for key in keys if not adapter.has_id(key)]
