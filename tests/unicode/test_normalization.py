import bz2
import functools
import importlib.util
import itertools
import json
import os
import unicodedata
from importlib import resources
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_trie_tokenizer import load
from hf_trie_tokenizer.core.config import UNICODE_FORMS
from hf_trie_tokenizer.core.unicode import UNICODE_VERSION
from hf_trie_tokenizer.tokenizer import engine_of

from ..helpers import make

DATABASE = Path("/usr/share/unicode")
CHARACTERS = [chr(code) for code in range(0x110000) if not 0xD800 <= code <= 0xDFFF]
# These characters are old enough that every Python normalizes them alike.
TRICKY = (
    "aAeé É\u0301\u0323\u0334\u0344\u0345\u212b\ufb01\u1100\u1161\u11a8\uac00İΣ\u0b47\u0b3e㍿🥝"
)


@functools.cache
def bytewise(**config):
    """Returns a tokenizer whose ids are the bytes of the normalized text."""
    return make([bytes([byte]) for byte in range(256)], **config)


def normalize(text, **config):
    return bytes(bytewise(**config).tokenize(text)).decode()


def origins(text, **config):
    _, _, spans = engine_of(bytewise(**config)).encode_arrays((text,), 1, offsets=True)
    return [tuple(span) for span in spans.tolist()]


@pytest.fixture(scope="module")
def database():
    readme = DATABASE / "CompositionExclusions.txt"
    if not readme.exists() or UNICODE_VERSION not in readme.read_text(encoding="utf-8")[:100]:
        problem = f"needs Unicode {UNICODE_VERSION} in {DATABASE}: install Debian 12's unicode-data"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(problem)
    return DATABASE


@pytest.fixture(scope="module")
def conformance(database):
    """Returns Unicode's test cases, each a source text with its NFC, NFD, NFKC and NFKD."""
    text = bz2.decompress((database / "NormalizationTest.txt.bz2").read_bytes()).decode()
    rows = [line.split(";")[:5] for line in text.split("\n") if line[:1].isalnum()]
    assert len(rows) > 19_000
    return [["".join(chr(int(code, 16)) for code in cell.split()) for cell in row] for row in rows]


@pytest.mark.parametrize(
    ("form", "columns"), [("nfc", "11133"), ("nfd", "22244"), ("nfkc", "33333"), ("nfkd", "44444")]
)
def test_conformance(conformance, form, columns):
    for row in conformance:
        assert [normalize(cell, normalization=form) for cell in row] == [
            row[int(column)] for column in columns
        ]


@pytest.mark.slow
@pytest.mark.parametrize("form", UNICODE_FORMS)
def test_unlisted_code_points_stay(conformance, form):
    listed = {row[0] for row in conformance}
    unlisted = [char for char in CHARACTERS if char not in listed and char != "\n"]
    assert normalize("\n".join(unlisted), normalization=form).split("\n") == unlisted


@pytest.mark.parametrize("form", UNICODE_FORMS)
@given(text=st.text(TRICKY), padding=st.integers(0, 70), lowercase=st.booleans())
def test_agrees_with_python_anywhere_in_plain_text(form, text, padding, lowercase):
    text = "x" * padding + text + "y" * padding
    expected = unicodedata.normalize(form.upper(), text)
    if lowercase:
        expected = "".join(map(str.lower, expected))
    assert normalize(text, normalization=form, lowercase=lowercase) == expected


def test_lowercase_goes_code_point_by_code_point():
    # How `str.lower` treats letters after Unicode 3.2 depends on the version of Python.
    old = [char for char in CHARACTERS if unicodedata.ucd_3_2_0.category(char) != "Cn"]
    assert normalize("".join(old), lowercase=True) == "".join(map(str.lower, old))
    assert normalize("ΟΔΟΣ İ ẞ \U0001e900", lowercase=True) == "οδοσ i\u0307 ß \U0001e922"


def test_the_version_is_pinned_whatever_python_knows(tmp_path):
    new_in_15, new_in_16 = "\U0001e030", "\U0001ccd6\ua7cb"
    config = {"normalization": "nfkc", "lowercase": True}
    assert normalize(new_in_15 + new_in_16, **config) == "\u0430" + new_in_16
    bytewise(**config).save(tmp_path)
    (saved,) = (path for path in tmp_path.glob("*.json") if UNICODE_VERSION in path.read_text())
    saved.write_text(saved.read_text().replace(UNICODE_VERSION, "99.0.0"))
    with pytest.raises(ValueError, match=r"99\.0\.0"):
        load(tmp_path)


@pytest.mark.parametrize("form", UNICODE_FORMS)
def test_invalid_bytes_pass_through(form):
    ids = bytewise(normalization=form, lowercase=True).tokenize(
        b"A\xff\xcc\x81\xe2\x82B\xed\xa0\x80"
    )
    assert bytes(ids) == b"a\xff\xcc\x81\xe2\x82b\xed\xa0\x80"


@pytest.mark.parametrize(
    ("text", "config", "expected"),
    [
        ("ae\u0301b", {"normalization": "nfc"}, [(0, 1), (1, 3), (1, 3), (3, 4)]),
        ("aéb", {"normalization": "nfd"}, [(0, 1), (1, 2), (1, 2), (1, 2), (2, 3)]),
        ("\ufb01x", {"normalization": "nfkc"}, [(0, 1), (0, 1), (1, 2)]),
        ("\u1100\u1161\u11a8!", {"normalization": "nfc"}, [(0, 3)] * 3 + [(3, 4)]),
        ("İX", {"lowercase": True}, [(0, 1)] * 3 + [(1, 2)]),
        ("Ⅳ🥝", {"normalization": "nfkc", "lowercase": True}, [(0, 1)] * 2 + [(1, 2)] * 4),
    ],
)
def test_offsets(text, config, expected):
    assert origins(text, **config) == expected


@pytest.mark.parametrize("form", UNICODE_FORMS)
@given(text=st.text(TRICKY, min_size=1), lowercase=st.booleans())
def test_offsets_run_forward_from_start_to_end(form, text, lowercase):
    spans = origins(text, normalization=form, lowercase=lowercase)
    assert (spans[0][0], spans[-1][1]) == (0, len(text))
    assert all(begin < end for begin, end in spans)
    assert all(a[0] <= b[0] and a[1] <= b[1] for a, b in itertools.pairwise(spans))


def test_offsets_hold_far_into_a_long_text():
    spans = origins("\ufb01e\u0301 " * 50_000, normalization="nfkc")
    unit = [(0, 1), (0, 1), (1, 3), (1, 3), (3, 4)]
    assert spans == [(at + a, at + b) for at in range(0, 200_000, 4) for a, b in unit]


@pytest.mark.slow
@pytest.mark.parametrize("form", UNICODE_FORMS)
def test_a_million_marks_in_the_worst_order(form):
    """An insertion sort would take hours."""
    half = 500_000
    text = "a" + "\u0301" * half + "\u0323" * half
    start = "\u1ea1" if form.endswith("c") else "a\u0323"
    is_right = (
        normalize(text, normalization=form) == start + "\u0323" * (half - 1) + "\u0301" * half
    )
    assert is_right
    assert origins(text, normalization=form)[-1][1] == len(text)


def test_a_million_marks_under_bert():
    text = "A" + "\u0301\U0001d16d\U0001d165" * 333_333
    expected = "a" + "\U0001d165" * 333_333 + "\U0001d16d" * 333_333
    is_right = normalize(text, normalization="bert", lowercase=True) == expected
    assert is_right


def test_the_table_is_what_the_script_generates(database):
    path = Path(__file__).parents[2] / "scripts" / "make_unicode_tables.py"
    spec = importlib.util.spec_from_file_location(path.stem, path)
    script = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(script)
    shipped = resources.files("hf_trie_tokenizer.core.unicode").joinpath("ucd.json").read_bytes()
    assert script.read_database(database) == json.loads(shipped)
    assert script.UNICODE_VERSION == UNICODE_VERSION
