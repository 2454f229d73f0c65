"""Formats the text, tokens and numbers that the terminal and the page both show."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len

from ..support.display import count_with_noun
from .results import Amount, CorpusResults, Split

MARK = "†"
MARK_MEANING = f"{MARK} Loses text, so its token count is not to be taken at face value."
SPEED_NOTE = (
    "Speeds are on one thread, and of these libraries, not of the algorithms: BPE and WordPiece "
    "have far faster ones than tokenizers, and bytes need none."
)
SHOWN_CODE_POINTS = 1_000

_MAX_LISTED_NAMES = 4
_JOINERS = "\u200c\u200d\ufe0e\ufe0f"


def escaped(text: str) -> str:
    """Replaces unprintable characters, such as terminal control codes, with escape sequences."""
    return "".join(char if char.isprintable() else _escape_sequence(char) for char in text)


def label(piece: str, *, joins: bool) -> str:
    """Returns a form of `piece` that is visible by itself and does not affect its neighbours.

    Unprintable characters are escaped, and a combining mark with no base is put on a dotted circle.
    With `joins`, sequences such as joined emoji stay whole, which suits a browser. Without it,
    their joiners and modifiers are escaped, because terminals disagree on the width of such
    sequences.
    """
    shown = ""
    for index, char in enumerate(piece):
        follows_glyph = index > 0 and shown.endswith(piece[index - 1]) and shown[-1] != " "
        if char in _JOINERS:
            is_attached = follows_glyph and (char.isprintable() or index + 1 < len(piece))
            shown += char if joins and is_attached else _escape_sequence(char)
        elif not char.isprintable():
            shown += _escape_sequence(char)
        elif unicodedata.category(char).startswith("M"):
            shown += char if follows_glyph and shown != "##" else f"◌{char}"
        elif cell_len(char) == 0 and not (joins or (follows_glyph and char.isalpha())):
            # This is a character of zero width, such as a skin tone or the vowel of a Hangul
            # syllable.
            shown += _escape_sequence(char)
        else:
            shown += char
    return shown


def direction(text: str) -> str:
    """Returns the writing direction of `text`, as a value for HTML's `dir` attribute.

    The result is "rtl" if most letters run from right to left. Otherwise it is "ltr" if the text
    has letters or digits, and "auto" if it has neither.
    """
    classes = Counter(map(unicodedata.bidirectional, text[:SHOWN_CODE_POINTS]))
    if classes["R"] + classes["AL"] > classes["L"]:
        return "rtl"
    return "ltr" if classes.keys() & {"L", "EN", "AN"} else "auto"


def _escape_sequence(char: str) -> str:
    return ascii(char)[1:-1]


@dataclass(frozen=True)
class ShownToken:
    """Holds one token in the form in which it is displayed."""

    label: str
    id: int
    is_unknown: bool
    direction: str  # This is the writing direction of the text that the token covers.


def shown_tokens(text: str, split: Split, *, joins: bool) -> list[ShownToken]:
    """Prepares for display the tokens that start in the first `SHOWN_CODE_POINTS` characters."""
    return [
        ShownToken(
            label(piece, joins=joins), id_, id_ == split.unknown_id, direction(text[start:end])
        )
        for piece, id_, (start, end) in zip(split.pieces, split.ids, split.offsets, strict=True)
        if start < SHOWN_CODE_POINTS
    ]


def cut_note(text: str) -> list[str]:
    """Returns a note that only the start of `text` is shown, or no note if all of it is."""
    note = f"The first {SHOWN_CODE_POINTS:,} characters are shown. Counts are for the whole text."
    return [note] if len(text) > SHOWN_CODE_POINTS else []


def marked(name: str, is_lossy: bool) -> str:
    """Appends the dagger to the name of a tokenizer that loses text."""
    return f"{name} {MARK}" if is_lossy else name


def loss(losses: tuple[str, ...]) -> str:
    """Says what a tokenizer loses, or returns an empty string if it loses nothing."""
    return f"{MARK} loses {', '.join(losses)}" if losses else ""


def megabytes(size: int) -> str:
    return f"{significant(size / 1e6)} MB"


def amount(amount: Amount) -> str:
    return f"{megabytes(amount.bytes)} in {count_with_noun(amount.documents, 'document')}"


def listed(names: Sequence[str]) -> str:
    """Joins the first few names with commas, and says how many more there are."""
    shown = ", ".join(names[:_MAX_LISTED_NAMES])
    if len(names) > _MAX_LISTED_NAMES:
        return f"{shown} and {len(names) - _MAX_LISTED_NAMES:,} more"
    return shown


def summary(result: CorpusResults) -> str:
    """Says what the tokenizers were trained on, or what was measured if none was trained."""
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
        numbers = f"All cut numbers into groups of {count_with_noun(result.digits, 'digit')}."
    return escaped(
        f"Trained at {result.vocab_size:,} ids on the same {amount(result.training)} from "
        f"{source}, with seed {result.seed}. {numbers}"
    )


def measured_text(result: CorpusResults) -> str:
    """Returns the report's term for the measured text, which is "held-out" only after training."""
    return "held-out text" if result.training_files else "measured text"


def significant(value: float) -> str:
    """Formats a number with three significant digits, but with one below 0.01 and all above 100."""
    if value >= 99.95:
        return f"{value:,.0f}"
    if value >= 0.01:
        return f"{value:#.3g}"
    return f"{value:.1g}"


def share(value: float) -> str:
    """Formats a fraction as a percentage. Only exactly 0 and 1 are shown as 0% and 100%."""
    if value in (0, 1):
        return f"{value:.0%}"
    if value < 0.001:
        return "<0.1%"
    if value > 0.999:
        return ">99.9%"
    return f"{value:.1%}"


def loss_notes(result: CorpusResults) -> list[str]:
    """Returns a note that explains the dagger and lists the losses, if any tokenizer loses text."""
    lossy = [
        f"{each.name} loses {', '.join(each.overall.losses)}."
        for each in result.tokenizers
        if each.overall.losses
    ]
    return [" ".join([MARK_MEANING, *lossy])] if lossy else []
