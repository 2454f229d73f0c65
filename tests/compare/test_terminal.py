"""Tests the layout and the escaping of the report in a terminal."""

import dataclasses
import io
import itertools
import re
import unicodedata

import pytest
from rich.console import Console

from hf_trie_tokenizer.compare import compare_text, terminal, wording

from ..helpers import make
from .support import HOSTILE, WIDE


def cells(text):
    """Returns the width of `text` in terminal cells, from Unicode's tables and not from rich's."""
    zero_width_categories = ("Mn", "Mc", "Me", "Cf")
    return sum(
        1 + (unicodedata.east_asian_width(char) in "WF")
        for char in text
        if unicodedata.category(char) not in zero_width_categories
        and not "\u1160" <= char <= "\u11ff"
    )


def starts(line):
    """Returns the terminal column at which each word of the line starts."""
    return [cells(line[: found.start()]) for found in re.finditer(r"[^ ]+", line)]


def drawn(result, width=100):
    console = Console(file=io.StringIO(), force_terminal=True, color_system="256", width=width)
    console.print(result)
    return console.file.getvalue()


@pytest.mark.parametrize("width", [30, 80])
def test_each_id_stands_under_its_piece(width):
    whole, apart = make([f" {word}" for word in WIDE.split()]), make(sorted(set(WIDE)))
    result = compare_text(f"{WIDE} {HOSTILE}", others=[whole, apart])
    lines = [line.plain for line in terminal.render(result, width)]
    blocks = [list(block) for is_text, block in itertools.groupby(lines, bool) if is_text]
    for split, block in zip(result.splits, blocks[:-1], strict=True):
        assert max(map(cells, block)) <= width
        # The heading can take several lines.
        rows = block[
            next(n for n, line in enumerate(block) if line.replace(" ", "").isdigit()) - 1 :
        ]
        assert [int(id_) for row in rows[1::2] for id_ in row.split()] == split.ids
        if width > 30:  # In a narrower terminal, a piece can be wider than a line.
            assert list(map(starts, rows[::2])) == list(map(starts, rows[1::2]))


@pytest.mark.slow
def test_colours_are_the_only_control_sequences(report):
    for result in (compare_text(HOSTILE), report):
        coloured = drawn(result)
        plain = re.sub(r"\x1b\[[0-9;]*m", "", coloured)
        assert plain != coloured
        for shown in (plain, str(result)):
            assert shown.replace("\n", "").isprintable()
            assert "\\x1b" in shown


@pytest.mark.slow
def test_markup_stays_text(report):
    result = compare_text("[red]:smile:", others=[make(["[red]:smile:"])])
    assert "[red]:smile:" in drawn(result)
    assert "<b>[bold]\\x1b[2J" in drawn(report)


@pytest.mark.slow
def test_a_narrow_terminal_gets_every_figure(report):
    def numbers(width):
        lines = [line.plain for line in terminal.render(report, width)]
        rows = [line for line in lines if line.startswith(("BPE", "Trie", "Unigram"))]
        assert max(map(cells, rows)) <= width
        return sorted(re.findall(r"[0-9][0-9.,%]*", " ".join(rows)))

    assert numbers(50) == numbers(200) != []


@pytest.mark.slow
@pytest.mark.parametrize("width", [30, 100])
def test_a_long_name_neither_overflows_nor_breaks_up_the_table(report, width):
    def lines(name):
        renamed = dataclasses.replace(report.tokenizers[0], name=name)
        result = dataclasses.replace(report, tokenizers=[renamed, *report.tokenizers[1:]])
        return [line.plain.rstrip() for line in terminal.render(result, width)]

    long, short = lines("folder/" * 30), lines("x" * 32)
    assert max(map(cells, long)) <= width
    assert [line for line in long if "BPE" in line] == [line for line in short if "BPE" in line]


def test_a_mark_does_not_sit_on_the_prefix_of_a_wordpiece():
    assert wording.label("##\u0301", joins=True) == "##◌\u0301"
