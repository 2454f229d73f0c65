"""The words and numbers that the terminal and the page both show."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len

from ..support.display import counted
from .results import Amount, CorpusResults, Split

MARK = "†"
MARK_MEANING = f"{MARK} Loses text, so its token count is not to be taken at face value."
SPEED_NOTE = (
    "Speeds are on one thread, and of these libraries, not of the algorithms: BPE and WordPiece "
    "have far faster ones than tokenizers, and bytes need none."
)
SHOWN_CODE_POINTS = 1_000

_MOST_NAMES = 4
_JOINERS = "\u200c\u200d\ufe0e\ufe0f"


def escaped(text: str) -> str:
    """Whatever would not be seen, or would act on what is around it, is spelled out."""
    return "".join(char if char.isprintable() else _spelled(char) for char in text)


def label(piece: str, *, joins: bool) -> str:
    """A piece, fit to stand alone. Terminals disagree on the width of what `joins` keeps whole."""
    shown = ""
    for place, char in enumerate(piece):
        follows_glyph = place > 0 and shown.endswith(piece[place - 1]) and shown[-1] != " "
        if char in _JOINERS:
            is_attached = follows_glyph and (char.isprintable() or place + 1 < len(piece))
            shown += char if joins and is_attached else _spelled(char)
        elif not char.isprintable():
            shown += _spelled(char)
        elif unicodedata.category(char).startswith("M"):
            shown += char if follows_glyph and shown != "##" else f"◌{char}"
        elif cell_len(char) == 0 and not (joins or (follows_glyph and char.isalpha())):
            shown += _spelled(char)  # A skin tone, or the vowel of a Hangul syllable.
        else:
            shown += char
    return shown


def direction(text: str) -> str:
    """The way that most of the letters run, or else digits. With neither, it is "auto"."""
    classes = Counter(map(unicodedata.bidirectional, text[:SHOWN_CODE_POINTS]))
    if classes["R"] + classes["AL"] > classes["L"]:
        return "rtl"
    return "ltr" if classes.keys() & {"L", "EN", "AN"} else "auto"


def _spelled(char: str) -> str:
    return ascii(char)[1:-1]


@dataclass(frozen=True)
class ShownToken:
    label: str
    id: int
    is_unknown: bool
    direction: str  # Of the text that it stands for.


def shown_tokens(text: str, split: Split, *, joins: bool) -> list[ShownToken]:
    return [
        ShownToken(
            label(piece, joins=joins), id_, id_ == split.unknown_id, direction(text[start:end])
        )
        for piece, id_, (start, end) in zip(split.pieces, split.ids, split.offsets, strict=True)
        if start < SHOWN_CODE_POINTS
    ]


def cut_note(text: str) -> list[str]:
    note = f"The first {SHOWN_CODE_POINTS:,} characters are shown. Counts are for the whole text."
    return [note] if len(text) > SHOWN_CODE_POINTS else []


def marked(name: str, is_lossy: bool) -> str:
    return f"{name} {MARK}" if is_lossy else name


def loss(losses: tuple[str, ...]) -> str:
    return f"{MARK} loses {', '.join(losses)}" if losses else ""


def megabytes(size: int) -> str:
    return f"{significant(size / 1e6)} MB"


def amount(amount: Amount) -> str:
    return f"{megabytes(amount.bytes)} in {counted(amount.documents, 'document')}"


def listed(names: Sequence[str]) -> str:
    """Names the first few, and counts the rest."""
    shown = ", ".join(names[:_MOST_NAMES])
    return f"{shown} and {len(names) - _MOST_NAMES:,} more" if names[_MOST_NAMES:] else shown


def summary(result: CorpusResults) -> str:
    source = listed(result.training_files)
    if result.training is None:
        groups = result.held_out.values()
        measured = Amount(sum(g.documents for g in groups), sum(g.bytes for g in groups))
        sentences = f"No tokenizer was trained. The figures are for {amount(measured)}."
        if result.pretraining:
            sentences += f" The models read other text, from {source}, with seed {result.seed}."
        return escaped(sentences)
    numbers = "There is no rule for digits."
    if result.digits:
        numbers = f"All cut numbers into groups of {counted(result.digits, 'digit')}."
    return escaped(
        f"Trained at {result.vocab_size:,} ids on the same {amount(result.training)} from "
        f"{source}, with seed {result.seed}. {numbers}"
    )


def measured_text(result: CorpusResults) -> str:
    """Text is held out only where something was trained."""
    return "held-out text" if result.training_files else "measured text"


def significant(value: float) -> str:
    return (
        f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}" if value >= 0.01 else f"{value:.1g}"
    )


def share(value: float) -> str:
    """Never rounded to none or all, since those mean something."""
    if value in (0, 1):
        return f"{value:.0%}"
    return "<0.1%" if value < 0.001 else ">99.9%" if value > 0.999 else f"{value:.1%}"


def loss_notes(result: CorpusResults) -> list[str]:
    lossy = [
        f"{each.name} loses {', '.join(each.overall.losses)}."
        for each in result.tokenizers
        if each.overall.losses
    ]
    return [" ".join([MARK_MEANING, *lossy])] if lossy else []
