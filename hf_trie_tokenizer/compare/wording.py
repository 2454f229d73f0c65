"""The words and numbers that the terminal and the page both show."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from rich.cells import cell_len

from ..support.display import counted
from .results import Amount, CorpusResults, Figures, Measured, Split

MARK = "†"
MARK_MEANING = f"{MARK} Loses text, so its token count is not to be taken at face value."
SPEED_NOTE = (
    "Speeds are of these libraries, not of the algorithms: BPE and WordPiece have far faster ones "
    "than tokenizers, and bytes need none."
)
SHOWN_CODE_POINTS = 1_000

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


def loss(losses: tuple[str, ...]) -> str:
    return f"{MARK} loses {', '.join(losses)}" if losses else ""


def amount(amount: Amount) -> str:
    return f"{significant(amount.bytes / 1e6)} MB in {counted(amount.documents, 'document')}"


def summary(result: CorpusResults) -> str:
    files = result.training_files
    source = ", ".join(files) if len(files) <= 3 else counted(len(files), "file")
    return escaped(
        f"Trained at {result.vocab_size:,} ids on the same {amount(result.training)} from "
        f"{source}, with seed {result.seed}. Speeds are on one thread."
    )


def significant(value: float) -> str:
    return (
        f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}" if value >= 0.01 else f"{value:.1g}"
    )


def share(value: float) -> str:
    """Never rounded to none or all, since those mean something."""
    if value in (0, 1):
        return f"{value:.0%}"
    return "<0.1%" if value < 0.001 else ">99.9%" if value > 0.999 else f"{value:.1%}"


@dataclass(frozen=True)
class Column:
    field: str
    title: str
    format: Callable[[float], str]
    meaning: str

    def show(self, row: Figures | Measured) -> str:
        return "-" if (value := getattr(row, self.field)) is None else self.format(value)


FIGURES = (
    Column("bytes_per_token", "Bytes a token", "{:.2f}".format, "UTF-8 bytes over tokens."),
    Column("tokens_per_word", "Tokens a word", "{:.2f}".format, "Words are what whitespace parts."),
    Column(
        "unknown_rate", "Unknown tokens", share, "The share of tokens that are the unknown one."
    ),
    Column("round_trips", "Round trips", share, "The share of documents that come back exactly."),
    Column(
        "split_graphemes",
        "Split graphemes",
        share,
        "The share of characters, as a reader sees them, that more than one token touches.",
    ),
    Column("unused_ids", "Unused ids", share, "The share of ids that this text never gets."),
    Column(
        "renyi_efficiency",
        "Rényi eff.",
        "{:.3f}".format,
        "How evenly the ids are used, from 0 to 1: Rényi entropy of order 2.5 over its maximum.",
    ),
    Column("encode_mb_per_second", "Encode MB/s", significant, "The library's fastest batch call."),
    Column("decode_mb_per_second", "Decode MB/s", significant, "From lists of ids to text."),
)
COSTS = (
    Column("vocab_size", "Ids", "{:,}".format, "The highest id + 1."),
    Column("training_seconds", "Train s", significant, "On all cores."),
    Column(
        "load_seconds",
        "Load ms",
        lambda seconds: significant(seconds * 1000),
        "From the saved bytes to the first ids.",
    ),
    Column("memory_mb", "Memory MB", "{:.1f}".format, "What it holds once loaded."),
)


@dataclass(frozen=True)
class Table:
    title: str
    subtitle: str
    rows: list[tuple[str, Figures]]


def tables(result: CorpusResults) -> Iterator[Table]:
    """One for each file, and where there are several, one for all."""
    for file, size in result.held_out.items():
        rows = [(escaped(each.name), each.files[file]) for each in result.tokenizers]
        yield Table(escaped(file), f"{amount(size)}, held out", rows)
    if len(result.held_out) > 1:
        rows = [(escaped(each.name), each.overall) for each in result.tokenizers]
        yield Table("All files", "the held-out text together", rows)


def loss_notes(result: CorpusResults) -> list[str]:
    lossy = [
        f"{each.name} loses {', '.join(each.overall.losses)}."
        for each in result.tokenizers
        if each.overall.losses
    ]
    return [" ".join([MARK_MEANING, *lossy])] if lossy else []
