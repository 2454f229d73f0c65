"""The tables of a corpus comparison, which the terminal and the page both show."""

import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from .results import BPE, CorpusResults, Figures, Measured
from .verdict import Difference
from .wording import MARK, amount, escaped, share, significant


@dataclass(frozen=True)
class Column:
    field: str
    title: str
    format: Callable[[float], str]
    meaning: str

    def show(self, row: Figures | Measured) -> str:
        return "-" if (value := getattr(row, self.field)) is None else self.format(value)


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
COSTS = (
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
class Row:
    name: str
    is_lossy: bool
    cells: list[str]


@dataclass(frozen=True)
class Table:
    title: str
    subtitle: str
    heads: list[str]
    rows: list[Row]


def is_timed(result: CorpusResults) -> bool:
    return result.tokenizers[0].load_seconds is not None


def columns(result: CorpusResults) -> list[Column]:
    """All that the tables show."""
    shown = [*FIGURES, *[BITS] * bool(result.pretraining), *[PREMIUM] * _is_parallel(result)]
    return [*shown, IDS, *(*SPEEDS, *COSTS) * is_timed(result)]


def quality(result: CorpusResults) -> Table | None:
    if not (setup := result.pretraining):
        return None
    bpe = next(each for each in result.tokenizers if each.name == BPE)
    rows = []
    for each in result.tokenizers:
        if runs := each.bits_per_byte_by_seed:
            difference = Difference.between(each, bpe)
            bits, gap = BITS.show(each.overall), f"{difference.mean:+.2%}"
            if runs[1:]:
                bits += f" ± {statistics.stdev(runs):.3f}"
                gap += f" ± {difference.spread:.2%}"
            tokens = f"{each.overall.tokens / bpe.overall.tokens - 1:+.1%}"
            cells = [bits, "", ""] if each is bpe else [bits, gap, tokens]
            rows.append(Row(escaped(each.name), False, cells))
    subtitle = f"{setup.model}, after {setup.tokens:,} tokens on {setup.device}. Less is better"
    if setup.seeds > 1:
        subtitle += f"; ± is the standard deviation over {setup.seeds} seeds"
    return Table(
        "Model quality", subtitle, [BITS.title, "Bits against BPE", "Tokens against BPE"], rows
    )


def figures(result: CorpusResults) -> Iterator[Table]:
    """A field has too many values for a table each, so there a figure gets one instead."""
    shown = [*FIGURES, *[BITS] * bool(result.pretraining), *SPEEDS * is_timed(result)]

    def table(title: str, subtitle: str, rows: list[Figures]) -> Table:
        named = zip(result.tokenizers, rows, strict=True)
        listed = [
            Row(escaped(t.name), bool(r.losses), [c.show(r) for c in shown]) for t, r in named
        ]
        return Table(title, subtitle, [column.title for column in shown], listed)

    if result.by:
        for column in (BYTES_A_TOKEN, PREMIUM, BITS):
            if column in columns(result):
                yield _by_group(result, column)
    else:
        for name, size in result.held_out.items():
            rows = [each.files[name] for each in result.tokenizers]
            yield table(escaped(name), f"{amount(size)}, held out", rows)
    if result.by or len(result.held_out) > 1:
        overall = [each.overall for each in result.tokenizers]
        yield table("All files", "the held-out text together", overall)
    own = [IDS, *COSTS * is_timed(result)]
    yield Table(
        "The tokenizers",
        "",
        [*(column.title for column in own), "Library"],
        [
            Row(escaped(each.name), False, [*(column.show(each) for column in own), each.library])
            for each in result.tokenizers
        ],
    )


def _is_parallel(result: CorpusResults) -> bool:
    return any(row.against_cheapest for row in result.tokenizers[0].files.values())


def _by_group(result: CorpusResults, column: Column) -> Table:
    """In the order of the first tokenizer's figures."""
    first = result.tokenizers[0].files
    names = sorted(first, key=lambda name: getattr(first[name], column.field) or 0)
    return Table(
        escaped(f"{column.title}, by {result.by}"),
        column.meaning.removesuffix("."),
        [escaped(t.name) + f" {MARK}" * bool(t.overall.losses) for t in result.tokenizers],
        [
            Row(escaped(name), False, [column.show(t.files[name]) for t in result.tokenizers])
            for name in names
        ],
    )
