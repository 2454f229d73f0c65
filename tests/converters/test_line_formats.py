"""vocab.txt, RWKV, tiktoken and plain lists."""

import base64

import pytest
import tiktoken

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


@pytest.mark.parametrize(
    ("name", "text", "lines"),
    [
        ("vocab.txt", "[UNK]\nred \nblue\n", "2"),
        ("pieces.txt", "red \nblue \n", "1, 2"),
        ("pieces.txt", "red\nblue\n  \n", "3"),
    ],
)
def test_stray_spaces_after_a_piece_are_kept_with_a_warning(name, text, lines, tmp_path):
    with pytest.warns(UserWarning, match=rf"Spaces \(line {lines}\)"):
        tokenizer = convert(write(tmp_path / name, text))
    assert [tokenizer.piece(id_) for id_ in range(text.count("\n"))] == text.splitlines()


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
