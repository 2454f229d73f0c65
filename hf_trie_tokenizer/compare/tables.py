"""Builds the tables of a corpus comparison, which the terminal and the page both show."""

import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from .results import CorpusResults, Figures, Measured
from .verdict import Difference, baseline
from .wording import amount, escaped, marked, measured_text, share, significant


@dataclass(frozen=True)
class Column:
    """Describes how one field of `Figures` or `Measured` is titled, formatted and explained."""

    field: str
    title: str
    format: Callable[[float], str]
    meaning: str

    def show(self, row: Figures | Measured) -> str:
        """Formats this column's value in `row`, or returns a dash if it was not measured."""
        return "-" if (value := getattr(row, self.field)) is None else self.format(value)

    def end_of_scale(self, rows: list[Figures]) -> float:
        """Returns the largest value that a chart of these rows shows.

        A tokenizer that loses text can have an extreme value, so the scale ends at most 15% beyond
        the highest value of a lossless one.
        """
        highest = max(getattr(row, self.field) or 0 for row in rows)
        lossless = [getattr(row, self.field) or 0 for row in rows if not row.losses]
        return float(min(highest, 1.15 * max(lossless, default=0) or highest))


BYTES_A_TOKEN = Column(
    "bytes_per_token", "Bytes a token", "{:.2f}".format, "UTF-8 bytes over tokens."
)
BITS = Column(
    "bits_per_byte",
    "Bits a byte",
    "{:.3f}".format,
    "What the tiny model needs for a byte of the source text. Less is better.",
)
PREMIUM = Column(
    "against_cheapest",
    "Against the cheapest",
    "{:.2f}×".format,
    "Tokens for the same content, over those of the group that takes fewest.",
)
CUT_WORDS = Column(
    "cut_words",
    "Cut words",
    share,
    "Of the words for which the tokenizer has one token, the share that it cuts all the same.",
)
FIGURES = (
    BYTES_A_TOKEN,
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
    CUT_WORDS,
    Column("unused_ids", "Unused ids", share, "The share of ids that this text never gets."),
    Column(
        "renyi_efficiency",
        "Rényi eff.",
        "{:.3f}".format,
        "How evenly the ids are used, from 0 to 1: Rényi entropy of order 2.5 over its maximum.",
    ),
)
SPEEDS = (
    Column("encode_mb_per_second", "Encode MB/s", significant, "The library's fastest batch call."),
    Column("decode_mb_per_second", "Decode MB/s", significant, "From lists of ids to text."),
)
IDS = Column("vocab_size", "Ids", "{:,}".format, "The highest id + 1.")
TRAINING_TIME = Column("training_seconds", "Train s", significant, "On all cores.")
LOADING_COSTS = (
    Column(
        "load_seconds",
        "Load ms",
        lambda seconds: significant(seconds * 1000),
        "From the saved bytes to the first ids.",
    ),
    Column("memory_mb", "Memory MB", "{:.1f}".format, "What it holds once loaded."),
)


@dataclass(frozen=True)
class Row:
    name: str
    is_lossy: bool
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """Holds a table as formatted text. `headers` has no entry for the column of row names."""

    title: str
    subtitle: str
    headers: list[str]
    rows: list[Row]


def is_timed(result: CorpusResults) -> bool:
    return result.tokenizers[0].load_seconds is not None


def columns(result: CorpusResults) -> list[Column]:
    """Lists all the columns that the tables show."""
    premium = [PREMIUM] if _is_parallel(result) else []
    return [*_text_columns(result), *premium, *_tokenizer_columns(result)]


def group_columns(result: CorpusResults) -> list[Column]:
    """Lists the columns that are broken down by group when the text is grouped by a field."""
    shown = columns(result)
    return [each for each in (BYTES_A_TOKEN, PREMIUM, CUT_WORDS, BITS) if each in shown]


def groups_in_order(result: CorpusResults, column: Column) -> list[str]:
    """Sorts the groups by the first tokenizer's value in `column`. Those without one come last."""
    values = {name: getattr(row, column.field) for name, row in result.tokenizers[0].files.items()}
    return sorted(values, key=lambda name: (values[name] is None, values[name] or 0))


def quality(result: CorpusResults) -> Table | None:
    """Returns the table of the tiny models' scores, or None if no model was trained."""
    if not (setup := result.pretraining):
        return None
    base = baseline(result.tokenizers)
    scored = [each for each in result.tokenizers if each.bits_per_byte_by_seed]
    headers = [BITS.title]
    if len(scored) > 1:
        headers += [escaped(f"{figure} against {base.name}") for figure in ("Bits", "Tokens")]
    rows = []
    for each in scored:
        difference = Difference.between(each, base)
        bits, gap = BITS.show(each.overall), f"{difference.mean:+.2%}"
        if setup.seeds > 1:
            bits += f" ± {statistics.stdev(each.bits_per_byte_by_seed):.3f}"
            gap += f" ± {difference.spread:.2%}"
        tokens = f"{each.overall.tokens / base.overall.tokens - 1:+.1%}"
        cells = [bits, "", ""] if each is base else [bits, gap, tokens]
        rows.append(Row(escaped(each.name), False, cells[: len(headers)]))
    subtitle = f"{setup.model}, after {setup.tokens:,} tokens on {setup.device}. Less is better"
    if setup.seeds > 1:
        subtitle += f"; ± is the standard deviation over {setup.seeds} seeds"
    return Table("Model quality", subtitle, headers, rows)


def figures(result: CorpusResults) -> Iterator[Table]:
    """Yields every table of the report except the one on model quality.

    Each file normally gets a table with a row for each tokenizer. A field can have too many values
    for that, so with `by` each figure gets a table with a row for each value.
    """
    text_columns = _text_columns(result)

    def table(title: str, subtitle: str, rows: list[Figures]) -> Table:
        formatted = [
            Row(
                escaped(tokenizer.name),
                bool(row.losses),
                [column.show(row) for column in text_columns],
            )
            for tokenizer, row in zip(result.tokenizers, rows, strict=True)
        ]
        return Table(title, subtitle, [column.title for column in text_columns], formatted)

    if result.by:
        yield from (_group_table(result, column) for column in group_columns(result))
    else:
        for name, size in result.held_out.items():
            rows = [each.files[name] for each in result.tokenizers]
            yield table(escaped(name), f"{amount(size)} of {measured_text(result)}", rows)
    if result.by or len(result.held_out) > 1:
        overall = [each.overall for each in result.tokenizers]
        yield table("All files", f"the {measured_text(result)} together", overall)
    tokenizer_columns = _tokenizer_columns(result)
    yield Table(
        "The tokenizers",
        "",
        [*(column.title for column in tokenizer_columns), "Library"],
        [
            Row(
                escaped(each.name),
                False,
                [*(column.show(each) for column in tokenizer_columns), each.library],
            )
            for each in result.tokenizers
        ],
    )
    if result.shares:
        yield _shares_table(result)


def cost_columns(result: CorpusResults) -> list[Column]:
    """Lists the columns for training time, load time and memory, as far as they are reported."""
    if not is_timed(result):
        return []
    return [TRAINING_TIME, *LOADING_COSTS] if result.training else list(LOADING_COSTS)


def _text_columns(result: CorpusResults) -> list[Column]:
    """Lists the columns whose values depend on the text that is measured."""
    shown = list(FIGURES)
    if result.pretraining:
        shown.append(BITS)
    if is_timed(result):
        shown += SPEEDS
    return shown


def _tokenizer_columns(result: CorpusResults) -> list[Column]:
    """Lists the columns that describe a tokenizer itself, whatever text is measured."""
    return [IDS, *cost_columns(result)]


def _is_parallel(result: CorpusResults) -> bool:
    """Tells whether the groups were taken to be translations of each other."""
    return any(row.against_cheapest for row in result.tokenizers[0].files.values())


def _group_table(result: CorpusResults, column: Column) -> Table:
    """Tabulates one figure, with a row for each group and a column for each tokenizer."""
    return Table(
        escaped(f"{column.title}, by {result.by}"),
        column.meaning.removesuffix("."),
        [marked(escaped(t.name), bool(t.overall.losses)) for t in result.tokenizers],
        [
            Row(escaped(name), False, [column.show(t.files[name]) for t in result.tokenizers])
            for name in groups_in_order(result, column)
        ],
    )


def _shares_table(result: CorpusResults) -> Table:
    """Returns the table of each source's requested and actual share of the training text."""
    fields = {"Requested": "requested"}
    if result.training:
        fields["For tokenizers"] = "training"
    if result.pretraining:
        fields["For models"] = "pretraining"
    rows = [
        Row(escaped(name), False, [share(getattr(source, field)) for field in fields.values()])
        for name, source in result.shares.items()
    ]
    subtitle = "each source's share of the bytes, as requested and as reached"
    return Table("The training text", subtitle, list(fields), rows)
