"""What users ask of the trainer, and what that means for the tokenizer at hand."""

import numbers
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, replace
from typing import Self

from ..core.config import Config
from ..core.engine import Engine
from ..core.vocabulary import MAX_PIECE_BYTES, as_text, brief, piece_bytes
from ..support.errors import checked_flag, checked_int, refuse_table
from . import digits as groups
from .counting import Budgets
from .policy_adapter import PolicyAdapter
from .rules import WORD, WORDPIECE, PieceRules, has_phrases

PHRASE_SHARE = 0.12
SAMPLE_MB = 10_000
_RUNNING_BYTES_A_PHRASE = 5000
_LEAST_RUNNING_BYTES, _MOST_RUNNING_BYTES = 2**24, 2**26


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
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
        """Unless it is said otherwise, with phrases if that one has them."""
        if self.phrases is not None or self.phrase_share is not None:
            return self
        return replace(self, phrases=has_phrases(list(filter(None, other.matchable))))

    def share_of_phrases(self, config: Config) -> float:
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
        """Only phrases need running text."""
        megabytes = SAMPLE_MB if self.sample_mb is None else self.sample_mb
        limit = 10**6 * checked_int(megabytes, "sample_mb", 1, 10**6)
        running = max(_LEAST_RUNNING_BYTES, _RUNNING_BYTES_A_PHRASE * phrases) if phrases else 0
        return Budgets(limit, min(limit, running, _MOST_RUNNING_BYTES))

    def rules(self, config: Config, vocab_size: int, base: Engine | None) -> PieceRules:
        longest = MAX_PIECE_BYTES
        if self.max_length is not None:
            longest = min(checked_int(self.max_length, "max_length", 1), longest)
        if self.digits is not None:
            if (digits := groups.checked_group(self.digits)) > longest:
                raise ValueError(f"digits={digits} needs longer pieces than max_length={longest}")
        elif base:
            digits = groups.group_of(base)
        else:
            digits = min(groups.default_group(vocab_size), longest) * (config.fallback != "unk")
        return PieceRules(WORDPIECE if config.wordpiece else WORD, digits, longest)

    def required_keys(self, rules: PieceRules, adapter: PolicyAdapter) -> list[bytes]:
        """Those that have no id yet: the groups of digits, and then what was listed."""
        refuse_table(self.required, "required")
        if isinstance(self.required, str | bytes) or not isinstance(self.required, Iterable):
            raise TypeError('required must be a list of pieces, such as list("ACGT")')
        pieces = list(map(piece_bytes, self.required))
        keys = dict.fromkeys(groups.group_keys(rules.digits, rules.word is WORDPIECE))

        def breaks_groups(key: bytes) -> bool:
            return bool(rules.digits and groups.has_digit(key)) and key not in keys

        if stray := next(filter(breaks_groups, adapter.keys), None):
            raise ValueError(
                f"digits={rules.digits} cannot hold, since the base has the piece "
                f"{brief(adapter.piece(stray))} and ids never go away. Leave digits out"
            )
        for piece in sorted(pieces) if isinstance(self.required, Set) else pieces:
            key = adapter.key(piece)
            if key and adapter.has_id(key):
                continue
            if not piece:
                raise ValueError("one of the required pieces is empty")
            subject = f"the required piece {brief(piece)}"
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
