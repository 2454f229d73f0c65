"""Tests the import of vocab.txt, RWKV and tiktoken files, and plain lists."""

import base64

import pytest
import tiktoken
import tokenizers

from hf_trie_tokenizer import convert

from ..helpers import convert_silently
from .support import AWKWARD, write

PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "red", "##s", "s", "#", "###", '"', "null", "é", "7"]
BYTES = [bytes([byte]) for byte in range(256)]
RANKED = [*BYTES, b"re", b"red", b" red", b"\xf0\x9f"]
FILES = {
    "vocab.txt": PIECES,
    "world.txt": [f"{id_} {piece!r} {len(piece)}" for id_, piece in enumerate(RANKED, 1)],
    "tokenizer.model": [f"{base64.b64encode(p).decode()} {id_}" for id_, p in enumerate(RANKED)],
    "pieces.txt": ["red", " red", "two words ", "\t", "a\x85b\u2028c\x0c", "▁x", "##y", "<0x41>"],
    "m.vocab": ["<unk>\t0", "▁red\t-1.5", "s\t-2e-3"],
}
FORMATS = [
    "WordPiece vocab.txt",
    "RWKV World",
    "tiktoken",
    "list of pieces",
    "SentencePiece .vocab",
]
SAVINGS = {
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16, big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no final newline": lambda text: text[:-1],
    "trailing blank lines": lambda text: text + "\n\r\n\n",
}


def text_of(lines):
    return "".join(f"{line}\n" for line in lines)


@pytest.mark.parametrize(("name", "format"), list(zip(FILES, FORMATS, strict=True)))
def test_the_format_is_told_from_the_content(name, format, tmp_path):
    path = write(tmp_path / "download", text_of(FILES[name]))
    assert convert_silently(path).report.format == format


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("saving", SAVINGS)
def test_however_it_was_saved(name, saving, tmp_path):
    text = text_of(FILES[name])
    clean = convert_silently(write(tmp_path / "clean" / name, text))
    assert convert_silently(write(tmp_path / name, SAVINGS[saving](text))) == clean


@pytest.mark.parametrize("name", FILES)
def test_lossless(name, tmp_path):
    tokenizer = convert_silently(write(tmp_path / name, text_of(FILES[name])), lossless=True)
    texts = [*AWKWARD, "Reds  reds#"]
    assert [tokenizer.detokenize(tokenizer.tokenize(text)) for text in texts] == texts
    assert tokenizer.report.losses == ()


@pytest.mark.parametrize("score", ["0", "-1.25", "3e-05", "-1,5"])
def test_a_column_of_scores(score, tmp_path):
    clean = convert_silently(write(tmp_path / "clean.txt", text_of(PIECES)))
    scored = write(tmp_path / "vocab.txt", text_of(f"{piece}\t{score}" for piece in PIECES))
    tokenizer = convert_silently(scored)
    assert tokenizer == clean
    assert "column of numbers is left out" in str(tokenizer.report)


@pytest.mark.parametrize("name", ["world.txt", "tokenizer.model", "m.vocab"])
def test_stray_spaces_after_a_number(name, tmp_path):
    text = text_of(FILES[name])
    clean = convert_silently(write(tmp_path / "clean" / name, text))
    assert convert_silently(write(tmp_path / name, text.replace("\n", "  \n") + "  \n")) == clean


def test_spaces_after_a_wordpiece_are_dropped_as_the_stock_reader_drops_them(tmp_path):
    path = write(tmp_path / "vocab.txt", "[UNK] \nred  \n##s\t\nblue ")
    stock = tokenizers.models.WordPiece.read_file(str(path))
    tokenizer = convert(path)
    assert {tokenizer.piece(id_): id_ for id_ in range(len(tokenizer))} == stock
    assert tokenizer.report.is_drop_in


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["red ", "blue "], "spaces at the end"),
        (["red", "blue", "  "], "spaces at the end"),
        (["My words", "by me", "", "word", "red 90", "blue 7"], "line 5: has a number after"),
        (["red\tADJ", "run\tVERB"], "has columns"),
        (['"red"', '"blue"'], "has quotes"),
        (["a", "b", "c", "d", "e", "▁the"], "'▁the', in which ▁ may mark"),
        (["Ġthe", "Ġcat", "s"], "'Ġthe', in which Ġ may mark"),
        (["[UNK]", "▁the", "s"], "'▁the', in which ▁ may mark"),
        (["the</w>", "s"], "in which </w> may mark"),
        (["the", "play@@", "ing"], "'play@@', in which @@ may mark"),
        (["[UNK]", "play@@", "ing"], "'play@@', in which @@ may mark"),
        (["<0x80>", "<0x81>", " the"], "'<0x80>', which may stand for bytes"),
        (["<unk>", "play", "##ing"], "in which ## may mark"),
        (["[UNK]", " the", "s"], "pieces that start with a space"),
    ],
)
def test_a_list_that_may_mean_something_else_needs_its_format(lines, cause, tmp_path):
    path = write(tmp_path / "list.txt", text_of(lines))
    with pytest.raises(ValueError, match=f'{cause}.*set format to "pieces"'):
        convert(path)
    tokenizer = convert_silently(path, format="pieces")
    assert all(tokenizer.tokenize(line) == [id_] for id_, line in enumerate(lines) if line)


def test_so_does_a_json_list(tmp_path):
    path = write(tmp_path / "list.json", ["▁the", "s"])
    with pytest.raises(ValueError, match=r'▁ may mark.*set format to "json"'):
        convert(path)
    assert convert_silently(path, format="json").tokenize("▁thes") == [0, 1]


def test_a_table_named_vocab_txt_is_no_wordpiece(tmp_path):
    with pytest.raises(ValueError, match="a number after each piece"):
        convert(write(tmp_path / "vocab.txt", "[UNK] 0\nplay 1\n##ing 2\n"))


@pytest.mark.parametrize("numbers", [(3, 0, 2), (1, 2, 3), (2, 1, 0), (3, 2, 1), (901, 900, 902)])
def test_a_column_that_may_hold_other_ids_is_refused(numbers, tmp_path):
    lines = [f"{piece}\t{number}" for piece, number in zip("abc", numbers, strict=True)]
    with pytest.raises(ValueError, match=r"may be ids.*write a vocab\.json"):
        convert(write(tmp_path / "list.txt", text_of(lines)))


@pytest.mark.parametrize("format", [None, "pieces"])
@pytest.mark.parametrize("numbers", [(5, 900, 33), (900, 33, 5), (2, 1, 1), (0, 1, 2)])
def test_a_column_of_counts_or_line_indices_is_left_out(numbers, format, tmp_path):
    lines = [f"{piece}\t{number}" for piece, number in zip("abc", numbers, strict=True)]
    tokenizer = convert_silently(write(tmp_path / "counts.tsv", text_of(lines)), format=format)
    assert tokenizer.tokenize("abc") == [0, 1, 2]


def test_scores_on_a_few_lines_are_not_taken_for_parts_of_pieces(tmp_path):
    with pytest.raises(ValueError, match="line 1: other lines end in a tab and a score"):
        convert(write(tmp_path / "vocab.txt", "[PAD]\n[UNK]\n[CLS]\nplay\t-1\n##ing\t-2\n"))


@pytest.mark.parametrize("name", ["words.txt", "vocab.txt", "words.json"])
def test_a_byte_level_list_is_read_as_bytes(name, tmp_path):
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    pieces = [*alphabet, "Ġplum", "Ã©", "[UNK]", "##_"]
    path = write(tmp_path / name, pieces if name.endswith(".json") else text_of(pieces))
    tokenizer = convert_silently(path)
    assert (tokenizer.tokenize(" plumé"), len(tokenizer)) == ([256, 257], len(pieces))
    assert not tokenizer.report.is_drop_in


@pytest.mark.parametrize("name", ["words.txt", "words.json", "vocab.json"])
def test_the_256_byte_tokens_are_read_as_bytes(name, tmp_path):
    pieces = [*(f"<0x{byte:02X}>" for byte in range(256)), " plum", "a"]
    contents = {
        "words.txt": text_of(pieces),
        "words.json": pieces,
        "vocab.json": {piece: id_ for id_, piece in enumerate(pieces)},
    }
    tokenizer = convert_silently(write(tmp_path / name, contents[name]))
    assert (tokenizer.tokenize(" plumaé"), len(tokenizer)) == ([256, 257, 0xC3, 0xA9], len(pieces))
    assert not tokenizer.report.is_drop_in


def test_characters_appended_to_one_of_googles_files_do_not_make_it_cut_short(tmp_path):
    alphabet = list('!"#abc山')
    spare = [f"[unused{number}]" for number in range(1, 100)]
    pieces = ["[PAD]", *spare, "[UNK]", *alphabet, "cab", *(f"##{char}" for char in alphabet)]
    grown = convert_silently(write(tmp_path / "vocab.txt", text_of([*pieces, "鶴"]))).report
    assert (grown.is_drop_in, grown.warnings) == (True, ())
    cut = convert_silently(write(tmp_path / "vocab.txt", text_of(pieces[:-1]))).report
    assert not cut.is_drop_in


@pytest.mark.slow
def test_gpt2_as_a_rank_file(gpt2, corpus, tmp_path):
    pieces = [gpt2.detokenize_bytes([id_]) for id_ in range(50256)]
    lines = [f"{base64.b64encode(piece).decode()} {id_}" for id_, piece in enumerate(pieces)]
    path, sample = write(tmp_path / "gpt2.tiktoken", text_of(lines)), corpus[::100]
    tokenizer = convert_silently(path, sample=sample)
    assert tokenizer.tokenize_batch(sample).tolist() == gpt2.tokenize_batch(sample).tolist()
    assert 0.9 < tokenizer.report.token_ratio < 1.1


def test_wordpiece_names(tmp_path):
    tokenizer = convert(write(tmp_path / "vocab.txt", text_of(PIECES)))
    assert tokenizer.encode('Reds s "null" redx') == ["red", "##s", "s", '"', "null", '"', "[UNK]"]
    assert tokenizer.detokenize([7, 8]) == "##"


def test_blank_and_repeated_lines(tmp_path):
    path = write(tmp_path / "vocab.txt", "[UNK]\nred\n\n\nred\nblue\n")
    with pytest.warns(UserWarning, match=r"Blank lines \(3, 4\).*'red' on lines 2, 5"):
        tokenizer = convert(path)
    assert tokenizer.tokenize("blue red") == [5, 4]
    assert tokenizer.detokenize([1]) == tokenizer.detokenize([4]) == "red"
    with pytest.raises(ValueError, match="gap"):
        tokenizer.detokenize([2])


@pytest.mark.parametrize("name", ["pieces.txt", "pieces.json"])
def test_a_list_is_taken_literally(name, tmp_path):
    pieces = FILES["pieces.txt"]
    content = pieces if name.endswith(".json") else text_of(pieces)
    tokenizer = convert_silently(write(tmp_path / name, content))
    assert [tokenizer.tokenize(piece) for piece in pieces] == [[id_] for id_ in range(len(pieces))]
    assert tokenizer.report.appended == range(len(pieces), len(pieces) + 255)


def test_format_overrules_detection(tmp_path):
    path = write(tmp_path / "vocab.txt", text_of(PIECES))
    assert convert_silently(path, format="pieces").tokenize("##s") == [5]
    with pytest.raises(ValueError, match="format must be one of json, sentencepiece"):
        convert(path, format="bert")


def test_rwkv_literals(tmp_path):
    lines = [r"1 '\xa0' 2", r"2 b'\xa0' 1", '3 "it\'s" 4', r"5 ' \n 9' 4"]
    tokenizer = convert_silently(write(tmp_path / "world.txt", text_of(lines)))
    pieces = [b"\xc2\xa0", b"\xa0", b"it's", b" \n 9"]
    assert [tokenizer.id(piece) for piece in pieces] == [1, 2, 3, 5]
    with pytest.raises(ValueError, match="gap"):
        tokenizer.detokenize([4])


def test_tiktoken_is_compared_with_its_own_library(tmp_path):
    path = write(tmp_path / "base.tiktoken", text_of(FILES["tokenizer.model"]))
    tokenizer = convert_silently(path, sample=["red red🥝"], eos="<|end|>")
    ranks = {piece: id_ for id_, piece in enumerate(RANKED)}
    source = tiktoken.Encoding("test", pat_str=r" ?\S+", mergeable_ranks=ranks, special_tokens={})
    assert tokenizer.tokenize("red red🥝") == source.encode("red red🥝")
    assert (tokenizer.report.same_ids, tokenizer.report.is_drop_in) == (1, False)
    assert (tokenizer.config.match, tokenizer.id("<|end|>")) == ("byte", len(RANKED))
