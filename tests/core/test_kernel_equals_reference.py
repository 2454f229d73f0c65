"""Checks that the C++ kernel gives the same results as its reference in plain Python."""

import bisect
import itertools
import json
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_trie_tokenizer import Tokenizer
from hf_trie_tokenizer._kernel import native
from hf_trie_tokenizer.core import reference
from hf_trie_tokenizer.core.engine import Engine
from hf_trie_tokenizer.core.plan import Recognize, RowRules, Source
from hf_trie_tokenizer.tokenizer import engine_of

from ..helpers import make
from .strategies import cases

more_examples = settings(max_examples=6 * settings().max_examples)


def in_python(tokenizer):
    """Returns the same tokenizer, running on the reference."""
    return Tokenizer(Engine(engine_of(tokenizer).definition, backend=reference))


def as_lists(arrays):
    return [array.tolist() for array in arrays]


@more_examples
@given(cases(), st.sampled_from(Recognize), st.sampled_from([1, 7, 32_768]), st.integers(1, 3))
def test_ids_and_offsets_are_equal_for_any_parts_and_threads(case, recognize, part_size, threads):
    definition, text = case
    kernel = Engine(definition, part_size=part_size)
    python = Engine(definition, backend=reference)
    texts = (text, text[:0], text[len(text) // 2 :])
    expected = as_lists(python.encode_arrays(texts, recognize, offsets=True))
    found = as_lists(kernel.encode_arrays(texts, recognize, threads, offsets=True))
    assert found[:2] == expected[:2]
    # The next test covers the offsets of bytes that are normalized.
    config = definition.config
    if isinstance(text, str) or (config.normalization == "none" and not config.lowercase):
        assert found[2] == expected[2]
    rows = kernel.encode_lists(texts, recognize, threads, None)
    assert list(itertools.chain(*rows)) == expected[0]
    assert kernel.count(texts, recognize, threads) == len(expected[0])


@more_examples
@given(cases(), st.sampled_from(Recognize), st.sampled_from([1, 7, 32_768]))
def test_offsets_of_bytes_cover_the_same_characters(case, recognize, part_size):
    """A normalizer may give a byte its own offsets or those of its whole character."""
    definition, text = case
    if isinstance(text, bytes):
        text = text.decode(errors="replace")
    data = text.encode(errors="replace")
    boundaries = [0, *itertools.accumulate(len(char.encode()) for char in data.decode())]

    def character_offsets(engine):
        offsets = engine.encode_arrays((data,), recognize, offsets=True).offsets.tolist()
        return [
            (bisect.bisect_right(boundaries, begin) - 1, bisect.bisect_left(boundaries, end))
            for begin, end in offsets
        ]

    expected = character_offsets(Engine(definition, backend=reference))
    assert character_offsets(Engine(definition, part_size=part_size)) == expected


@given(cases(), st.integers(0, 40))
def test_a_limit_gives_the_first_ids(case, limit):
    tokenizer, text = Tokenizer(Engine(case[0])), case[1]
    first = tokenizer.tokenize(text)[:limit]
    assert tokenizer.tokenize(text, limit=limit) == first
    assert tokenizer.tokenize_batch([text] * 2, limit=limit).tolist() == [first] * 2


@given(cases(), st.floats(0.01, 1), st.integers())
def test_dropout_is_equal(case, dropout, seed):
    tokenizer, text = Tokenizer(Engine(case[0])), case[1]
    options = {"dropout": dropout, "seed": seed}
    assert tokenizer.tokenize(text, **options) == in_python(tokenizer).tokenize(text, **options)


@given(cases(), st.lists(st.integers(-2, 320)), st.booleans(), st.booleans())
def test_decoding_is_equal(case, ids, skip_unknown, skip_special):
    kernel, python = Engine(case[0])._decoder, Engine(case[0], backend=reference)._decoder
    expected = python.decode(ids, skip_unknown, skip_special)
    for row in (ids, np.array(ids, np.int32), np.array(ids, np.int64)):
        assert kernel.decode(row, skip_unknown, skip_special) == expected


@pytest.mark.parametrize("seed", range(40))
def test_long_near_misses_are_equal(seed):
    """Long pieces over few letters make deep failure links, and lanes that never meet."""
    rng = random.Random(seed)
    letters, longest = rng.choice(["a", "ab", "abc"]), rng.choice([3, 9, 60, 1023])
    pieces = ["".join(rng.choices(letters, k=rng.randint(1, longest))) for _ in range(30)]
    pieces += [rng.choice(letters) * rng.randint(1, longest) + "z" for _ in range(3)]
    parts = [piece[: rng.randint(1, len(piece) + 2)] for piece in rng.choices(pieces, k=9000)]
    tokenizer, text = make(pieces), "".join(parts)[: rng.choice([150, 5200, 12_000])]
    assert tokenizer.tokenize(text) == in_python(tokenizer).tokenize(text)


@pytest.mark.slow
def test_a_real_vocabulary_is_equal_on_real_text(gpt2, corpus):
    texts, python = [text[:6000] for text in corpus[:60]], in_python(gpt2)
    assert gpt2.tokenize_batch(texts).tolist() == [python.tokenize(text) for text in texts]


@pytest.mark.parametrize("limit", [1, 500, 40_000, 10**6])
def test_a_limit_gives_the_first_ids_of_text_with_no_safe_cut(gpt2, limit):
    digits = "".join(random.Random(0).choices("0123456789", k=400_000))
    for text in (digits, "one two " * 20 + digits + " three"):
        assert gpt2.tokenize(text, limit=limit) == gpt2.tokenize(text)[:limit]


def double_array(keys):
    """Builds the units and the replacements of a SentencePiece character map.

    `keys` maps each key to its replacement. Each node gets a block of 256 slots to itself.
    """
    units, replacements, bases = [256 << 10] + [0x80000000] * 511, b"", {b"": 256}
    for prefix in sorted({key[: i + 1] for key in keys for i in range(len(key))}):
        slot, bases[prefix] = bases[prefix[:-1]] ^ prefix[-1], len(units)
        units[slot] = (slot ^ bases[prefix]) << 10 | (prefix in keys) << 8 | prefix[-1]
        units += [0x80000000 | len(replacements)] * 256
        replacements += keys.get(prefix, b"") + b"\0"
    return units, replacements


FRAGMENTS = st.sampled_from([*map(str.encode, "ab \né語話🥝🥑"), b"\xe8", b"\xaa", b"\xff"])


def joined_fragments(min_size, max_size):
    return st.lists(FRAGMENTS, min_size=min_size, max_size=max_size).map(b"".join)


@more_examples
@given(
    st.dictionaries(joined_fragments(1, 3), joined_fragments(0, 2), max_size=5),
    joined_fragments(0, 50),
    st.booleans(),
    st.lists(st.tuples(st.integers(0), st.integers(0, 31)), max_size=2),
)
def test_any_character_map_rewrites_alike(keys, text, collapse_spaces, damage):
    units, replacements = double_array(keys)
    used = [slot for slot, unit in enumerate(units) if unit < 0x80000000]
    for index, bit in damage:
        units[used[index % len(used)]] ^= 1 << bit
    kernel, python = (
        backend.Normalizer([backend.CharacterMap(units, replacements)], collapse_spaces)
        for backend in (native, reference)
    )
    assert kernel.normalize(text, True) == python.normalize(text, True)


def test_a_character_map_that_loops_is_read_to_a_bounded_depth():
    units = [256 << 10] + [0x80000000] * 511
    for byte in b"ab":
        units[256 ^ byte] = byte << 10 | 0x100 | byte
    for backend in (native, reference):
        normalizer = backend.Normalizer([backend.CharacterMap(units, b"x\0")], False)
        assert normalizer.normalize(b"ab" * 40 + b" b", True) == b"xx x"


TEXTS_WITH_SPACES = st.text("ab é\u3000🥝", max_size=6)


def both_engines():
    """Returns the kernel's engine and then the reference's, for one small vocabulary."""
    tokenizer = make(["ab", " a", "b "])
    return map(engine_of, (tokenizer, in_python(tokenizer)))


def columns_of(engine, pads_left):
    """Returns a named column for each source, with arbitrary templates and a filler of 9."""
    templates = [(-1, 7), (0, 8)], [(1, 3), (-1, 4), (0, 5)]
    return [(source.name, engine.column(source, templates, 9, pads_left)) for source in Source]


@given(
    TEXTS_WITH_SPACES | st.lists(TEXTS_WITH_SPACES | st.none(), max_size=9).map(tuple),
    st.sampled_from([lambda _: None, lambda texts: texts[::-1], lambda texts: texts[1:]]),
    st.builds(
        RowRules,
        st.tuples(*[st.sampled_from([None, 0, 3, 99])] * 2),
        st.booleans(),
        st.sampled_from([None, (None, 1), (None, 4), (5, 1)]),
        st.booleans(),
    ),
    st.tuples(st.booleans(), st.booleans()),
)
def test_written_rows_are_equal(firsts, seconds_of, rules, flags):
    pads_left, trims_offsets = flags
    kernel, python = (
        engine.row_writer(0, columns_of(engine, pads_left), rules, trims_offsets)
        for engine in both_engines()
    )
    texts = firsts, seconds_of(firsts)
    assert repr(kernel.write(*texts)) == repr(python.write(*texts))


@given(st.lists(TEXTS_WITH_SPACES, max_size=4).map(tuple), st.integers(0, 9), st.booleans())
def test_joined_rows_words_and_trimmed_offsets_are_equal(texts, width, pads_left):
    found = []
    for engine in both_engines():
        encoded = ids, bounds, offsets = engine.encode_arrays(texts, 0, offsets=True)
        rows = [(a, b - a) for a, b in itertools.pairwise(bounds.tolist())]
        windows = [
            *((*row, 0, 0, False) for row in rows),
            *((*row, *rows[0], True) for row in rows),
        ]
        columns = zip(columns_of(engine, pads_left), (ids, ids, offsets), strict=True)
        made = [column.join(windows, width, tokens) for (_, column), tokens in columns]
        made += [engine.trim_offsets(texts, encoded), engine.number_words(texts, encoded)]
        found.append([(each.dtype, each.shape, each.tolist()) for each in made])
    assert found[0] == found[1]


@pytest.mark.parametrize("window", [(2, 1, 0, 0, False), (0, 0, 0, 1, False), (0, 0, 1, 2, True)])
def test_the_kernel_refuses_a_window_outside_the_tokens(window):
    column = native.Column(Source.IDS, ([(0, 0)], [(0, 0), (1, 0)]), 0, False)
    with pytest.raises(ValueError, match="does not fit"):
        column.join([window], 0, np.zeros(2, np.int32))


@given(
    st.lists(TEXTS_WITH_SPACES, max_size=4).map(tuple),
    st.tuples(*[st.lists(st.integers(0, 9), max_size=2)] * 2),
    st.sampled_from([16, 32]),
)
def test_documents_are_equal(texts, ends, bits):
    kernel, python = (each.encode_documents(texts, 0, 1, *ends, bits) for each in both_engines())
    assert (kernel[0], kernel[1].tolist()) == (python[0], python[1].tolist())


@given(
    st.lists(st.lists(st.tuples(*[st.sampled_from([0, 1, 2, 2**16, 2**40])] * 2), max_size=4)),
    st.sampled_from([1, 20]),  # Only a batch of many rows shares its tuples.
)
def test_lists_of_pairs_are_equal(rows, copies):
    rows *= copies
    offsets = np.array([*itertools.chain(*rows)], np.int64).reshape(-1, 2)
    bounds = np.cumsum([0, *map(len, rows)])
    assert native.to_pair_lists(offsets, bounds) == reference.to_pair_lists(offsets, bounds) == rows


JSON_FRAGMENTS = [
    *map(
        str.encode,
        ["a" * 61, "é", "語", "🥝", "\U0010ffff", "\x7f", '"', "\\", "\n", "u", "d8", "00"],
    ),
    *rb"\n \" \\ \/ \b \x \u00e9 \u0000 \uD83E \udd5d \ud83e\uDD5D \u+123 \u12".split(),
    *(bytes([byte]) for byte in b"\x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xe0\xed\xf0\xf4\xf5"),
]


def plain_lines(lines, keys=(b"t",)):
    """Checks that both backends read the lines alike, and counts those whose text they extract."""
    kernel, python = (each.read_json_lines(lines, keys) for each in (native, reference))
    assert kernel[2] == python[2]
    assert (kernel[0].tobytes(), kernel[1].tolist()) == (python[0].tobytes(), python[1].tolist())
    return len(kernel[1]) - 1 - len(kernel[2])


def test_json_strings_are_equal():
    rng = random.Random(0)
    short = (
        fragments
        for size in range(4)
        for fragments in itertools.product(JSON_FRAGMENTS, repeat=size)
    )
    four_byte_sequences = itertools.product([b"\xf0", b"\xf4"], *[JSON_FRAGMENTS[-14:-8]] * 3)
    longer = (rng.choices(rng.sample(JSON_FRAGMENTS, 3), k=9) for _ in range(5000))
    lines = [
        b'{"t":"' + b"".join(fragments) + rng.choice([b'"}', b'"}' + b" " * 80, b""])
        for fragments in itertools.chain(short, four_byte_sequences, longer)
    ]
    assert plain_lines(b"\n".join(lines)) > 2000


JSON_VALUES = st.recursive(
    st.sampled_from([None, True, False, 0, -12, 1.5e-7, 1e20, "", "é\n", "t"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("tu"), inner),
    max_leaves=4,
)


@given(
    st.lists(st.tuples(st.sampled_from(["t", "u", "v", r"\u0074"]), JSON_VALUES), max_size=4),
    st.sampled_from([(b"t",), (b"t", b"u"), (b"u", b"t")]),
)
def test_json_records_are_equal_also_with_a_byte_changed(members, keys):
    line = "{" + ", ".join(f'"{key}" :{json.dumps(value)}' for key, value in members) + "}\r"
    changed = [
        line[:at] + new + line[at + cut :]
        for at in range(len(line))
        for new, cut in [("", 1), *((each, 0) for each in ' ,0.e-"]}\0')]
    ]
    plain_lines("\n".join([line, *changed]).encode(), keys)


@pytest.mark.parametrize(
    ("other", "is_plain"),
    [("[" * 31 + "]" * 31, 1), ("[" * 32 + "]" * 32, 0), ("NaN", 0), ("1e999", 1), ("9" * 5000, 1)],
    ids=["deep", "too deep", "NaN", "huge", "long"],
)
def test_the_limits_of_a_plain_json_record(other, is_plain):
    assert plain_lines(f'{{"u": {other}, "t": "a"}}\n'.encode()) == is_plain


@pytest.mark.parametrize("fields", [{}, {"fallback": "unk", "unk": "?"}])
@pytest.mark.parametrize("pieces", [[], [b"\xff"], [bytes([97, n]) for n in range(0xF5, 256)]])
def test_texts_that_are_matched_together_stay_apart(pieces, fields):
    """The kernel matches short texts as one, with a separator byte between them.

    The ids must be right even if that byte is in a text, is a piece, or is part of a piece.
    """
    tokenizer = make(["a", "aa", "ab", *pieces], match="byte", **fields)
    for alphabet in ([b"a", b"b", b"c"], [b"a", b"\xff", b"\xfe"]):
        rng = random.Random(0)
        texts = [b"".join(rng.choices(alphabet, k=rng.randrange(9))) for _ in range(600)]
        assert tokenizer.tokenize_batch(texts).tolist() == list(
            map(in_python(tokenizer).tokenize, texts)
        )


@pytest.mark.parametrize("backend", [native, reference])
@pytest.mark.parametrize("text", ["é\u0316", "é\u0316\u0301", "é\u094d"])
def test_text_that_nfc_leaves_alone_keeps_its_offsets(backend, text):
    engine = Engine(engine_of(make([*set(text)], normalization="nfc")).definition, backend=backend)
    spans = engine.encode_arrays((text,), Recognize.ALL, offsets=True)[2]
    assert spans.tolist() == [[at, at + 1] for at in range(len(text))]
