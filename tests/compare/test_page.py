"""Tests the HTML report in a real browser."""

import json
import math
import os
import runpy
import sys
from pathlib import Path

import pytest

from hf_trie_tokenizer.compare import compare_corpus, compare_text

from ..helpers import make
from .support import HOSTILE, WIDE, prose

pytestmark = pytest.mark.slow

SCRIPT = Path(__file__).parents[2] / "scripts" / "make_report_picture.py"


@pytest.fixture(scope="module")
def script():
    try:
        return runpy.run_path(str(SCRIPT))
    except ImportError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no browser: {error}")


@pytest.fixture(scope="module")
def browser(script):
    try:
        opened = script["open_browser"]()
    except FileNotFoundError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no browser: {error}")
    with opened:
        yield opened


@pytest.fixture
def show(script, browser, tmp_path):
    """Returns a function that opens a page, and returns a query function for that page.

    The query function evaluates a JavaScript expression on each element `e` that matches a
    selector.
    """

    def open_page(html, width=1200, scheme="light"):
        (tmp_path / "page.html").write_text(html, encoding="utf-8")
        browser.get_log("browser")
        script["show"](browser, tmp_path / "page.html", width, scheme)
        return lambda selector, expression: browser.execute_script(
            f"return [...document.querySelectorAll(arguments[0])].map(e => {expression})", selector
        )

    return open_page


def test_users_text_stays_text(show, browser, report):
    query = show(report.to_html())
    assert browser.title == "Tokenizers compared"
    assert query("script, img, b, link, iframe", "e.tagName") == []
    spelled = HOSTILE.encode("ascii", "backslashreplace").decode()
    assert query(".source", "e.textContent")[0].startswith(spelled[: spelled.index("\x1b")])
    assert query(".source", "e.textContent")[1] == WIDE
    assert "<b>[bold]\\x1b[2J" in query("figcaption", "e.textContent")
    assert browser.get_log("browser") == []


def test_the_content_security_policy_blocks_an_injected_script(show, browser):
    show(compare_text("a").to_html().replace("<h1>", "<script>document.title='ran'</script><h1>"))
    assert browser.title == "Tokenizers compared"
    assert "Content Security Policy" in browser.get_log("browser")[0]["message"]


def test_every_piece_stands_over_its_id(show):
    result = compare_text("a <i> & 你好 👨‍👩‍👧", others=[make([" 👨‍👩‍👧", " <i> &", " 你好"])])
    query = show(result.to_html())
    ids = query(".tokens", "[...e.querySelectorAll('small')].map(id => +id.textContent)")
    assert ids == [split.ids for split in result.splits]
    pieces = query(".tokens", "[...e.querySelectorAll('bdi')].map(piece => piece.textContent)")
    assert pieces[-1] == ["a", " <i> &", " 你好", " 👨‍👩‍👧"]


@pytest.mark.parametrize(
    ("pieces", "from_the_left"),
    [
        (["وصل", " القطار"], [1, 0]),
        (["وصل", " القطار", " ", "1", "2", " إلى", " Par", "is"], [6, 7, 5, 3, 4, 2, 1, 0]),
        (["They", " say", " وصل", " ", "القطار", " there"], [0, 1, 4, 3, 2, 5]),
    ],
)
def test_tokens_follow_the_writing_direction_of_their_script(show, pieces, from_the_left):
    query = show(compare_text("".join(pieces), others=[make(pieces)]).to_html())
    lefts = query(".split:last-of-type li bdi", "e.getBoundingClientRect().left")
    assert sorted(range(len(lefts)), key=lefts.__getitem__) == from_the_left


def test_bars_are_in_proportion_and_hollow_where_text_is_lost(show, report):
    query = show(report.to_html())
    bars = query(
        "#compression figure:first-child rect",
        "[e.getBBox().width, getComputedStyle(e).fill == 'none']",
    )
    rows = [tokenizer.files["prose"] for tokenizer in report.tokenizers]
    assert [is_hollow for _, is_hollow in bars] == [bool(row.losses) for row in rows]
    scales = [
        bar[0] / row.bytes_per_token for bar, row in zip(bars, rows, strict=True) if not bar[1]
    ]
    assert scales == pytest.approx([scales[0]] * len(scales), rel=0.01)
    assert scales[0] > 10


@pytest.fixture(scope="module")
def by_language(tmp_path_factory):
    """Returns a comparison of nine tokenizers on 37 groups, one of which has a hostile name."""
    names = [HOSTILE.replace("\0", ""), *(f"language {number}" for number in range(36))]
    records = [{"text": text, "lang": name} for name, text in zip(names, prose(), strict=False)]
    path = tmp_path_factory.mktemp("languages") / "a.jsonl"
    path.write_text("\n".join(map(json.dumps, records)))
    words = list(dict.fromkeys(f" {word}" for word in " ".join(prose()[:37]).split()))
    others = [make(words[: 40 * count]) for count in range(1, 10)]
    return compare_corpus(path, others=others, by="lang")


@pytest.mark.parametrize(
    ("place", "field", "scale"), [(1, "bytes_per_token", float), (2, "against_cheapest", math.log)]
)
def test_each_dot_stands_at_its_figure_on_the_axis(show, by_language, place, field, scale):
    query = show(by_language.to_html())
    plot, origin = f"#groups figure:nth-child({place})", "getScreenCTM().e"
    (low, left), *_, (high, right) = query(
        f"{plot} .axis text",
        f"[parseFloat(e.textContent), e.{origin} + e.x.baseVal[0].value]",
    )
    rows = query(
        f"{plot} > .row",
        f"[e.firstElementChild.textContent, [...e.querySelectorAll('path')].map(p => p.{origin})]",
    )
    assert len(rows) == 37
    pixels = (right - left) / (scale(high) - scale(low))
    for name, dots in rows:
        if name.startswith("language"):
            values = [getattr(tokenizer.files[name], field) for tokenizer in by_language.tokenizers]
            expected = [left + pixels * (scale(value) - scale(low)) for value in values]
            assert dots == pytest.approx(expected, abs=0.5)


@pytest.mark.parametrize("width", [340, 1200])
def test_the_plots_fit_and_tell_nine_tokenizers_apart(show, browser, by_language, width):
    query = show(by_language.to_html(), width)
    assert query("html", "e.scrollWidth - e.clientWidth") == [0]
    look = "[e.getAttribute('d'), getComputedStyle(e).fill]"
    key = query("#groups figure:first-child .key path", look)
    assert [len(set(column)) for column in zip(*key, strict=True)] == [9, 9]
    assert query("#groups figure:first-child > .row:last-child path", look) == key
    assert any(name.startswith(HOSTILE[:50]) for name in query("#groups .name", "e.textContent"))
    assert query("script, img", "e.tagName") == []
    assert browser.get_log("browser") == []


def test_a_picture_of_a_section_has_its_caveats(show, report):
    compression, costs = show(report.to_html())("#compression, #costs", "e.textContent")
    assert report.notes[0] in compression
    assert "not of the algorithms" in costs
    assert "not of the algorithms" in " ".join(str(report).split())


@pytest.mark.parametrize("width", [340, 1200])
def test_nothing_makes_the_page_scroll_sideways(show, report, width):
    long_piece = "x" * 300
    for result in (report, compare_text(WIDE + long_piece, others=[make([long_piece])])):
        assert show(result.to_html(), width)("html", "e.scrollWidth - e.clientWidth") == [0]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_colours_follow_the_preferred_colour_scheme(show, report, scheme):
    query = show(report.to_html(), scheme=scheme)
    red = "+getComputedStyle(e).{}.match(/[0-9]+/)[0]"
    [paper], [ink] = query("html", red.format("backgroundColor")), query("h1", red.format("color"))
    assert (paper - ink) * (1 if scheme == "light" else -1) > 180


def test_in_a_notebook_it_styles_only_itself(show):
    outside = "<!doctype html><meta charset=utf-8><h2>a</h2><p class=note>b</p><table><td>c</table>"
    styles = "[...getComputedStyle(e)].filter(p => /color|font|padding/.test(p))"
    styles += ".map(p => getComputedStyle(e).getPropertyValue(p)).join()"
    selector = "html, body > :is(h2, p), body > table td"
    before = show(outside)(selector, styles)
    query = show(outside + compare_text("a")._repr_html_())
    assert query(selector, styles) == before
    assert set(query(".split", "getComputedStyle(e).display")) == {"flex"}


def test_the_script_takes_a_screenshot_of_the_charts(
    script, browser, report, tmp_path, monkeypatch
):
    page, picture = tmp_path / "report.html", tmp_path / "images" / "picture.png"
    page.write_text(report.to_html(), encoding="utf-8")
    monkeypatch.setattr(sys, "argv", ["script", str(page), str(picture)])
    script["main"]()
    header = picture.read_bytes()[:24]
    width, height = int.from_bytes(header[16:20]), int.from_bytes(header[20:])
    assert header.startswith(b"\x89PNG")
    assert width > height > 400
