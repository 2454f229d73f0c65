"""`hf-trie decode` and `extend` either accept a damaged file, or say what is wrong with it."""

import contextlib
import io
import json
import re
from unittest import mock

import pytest
from hypothesis import event, given
from hypothesis import strategies as st

from hf_trie_tokenizer.cli import decode, training_options
from hf_trie_tokenizer.core.vocabulary import quote

from .checks import check_works, folder_of, unless_refused
from .damage import damaged
from .seeds import tokenizers

IDS = ["0 1,2;5", "0 1 2\n5,6;7\n\n", "[0, 1]\r\n[]", "0\n1\n", "[\n0,\n1\n]", '{"ids": [7]}\n' * 2]
ID_FILES = [{"ids.txt": text.encode(codec)} for text in IDS for codec in ("utf-8", "utf-16")]
LINES, LIST = b"jump\n over\r\n\n##ing\n", b'["a b", "\\u00e9", "red"]'
PIECE_FILES = [{"pieces.txt": LINES}, {"pieces.txt": LIST}, {"pieces.json": LIST}]

any_tokenizer = st.deferred(lambda: st.sampled_from(tokenizers()))


def test_every_seed_is_accepted():
    assert all(check_decode(files, tokenizers()[1]) for files in ID_FILES)
    assert all(check_extend(files, tokenizers()[1]) for files in PIECE_FILES)


@pytest.mark.parametrize("piece", ["", "a" * 2000, "\ud800"], ids=["empty", "long", "surrogate"])
def test_the_refusal_of_a_piece_names_it(piece):
    assert not check_extend({"pieces.json": json.dumps(["fine", piece]).encode()}, tokenizers()[1])


@given(damaged(lambda: ID_FILES), any_tokenizer)
def test_damaged_ids_are_decoded_or_refused(files, tokenizer):
    event("accepted", check_decode(files, tokenizer))


@given(damaged(lambda: PIECE_FILES), any_tokenizer)
def test_damaged_pieces_are_appended_or_refused(files, tokenizer):
    event("accepted", check_extend(files, tokenizer))


def check_decode(files, tokenizer):
    def printed():
        with contextlib.redirect_stdout(io.TextIOWrapper(written := io.BytesIO())):
            decode.decode(files=[folder / "ids.txt"], as_json=True)
            return [json.loads(line)["text"] for line in written.getvalue().splitlines()]

    with (
        folder_of(files) as folder,
        mock.patch.object(decode, "open_tokenizer", return_value=tokenizer),
    ):
        texts = unless_refused(printed, folder / "ids.txt")
    # A line of numbers is one text, whichever separators stand between the numbers.
    if re.fullmatch(rb"[0-9 ,;\t]*", files["ids.txt"]):
        ids = list(map(int, re.findall(rb"[0-9]+", files["ids.txt"])))
        assert texts == unless_refused(lambda: [tokenizer.detokenize(ids)], "the id")
    return texts is not None


def names_a_piece(message, pieces):
    """Returns whether a refusal quotes one of the pieces, or rightly says that one is empty."""
    return any(quote(piece) in message if piece else "is empty" in message for piece in pieces)


def check_extend(files, tokenizer):
    (name,) = files
    with folder_of(files) as folder:
        pieces = unless_refused(lambda: training_options.read_pieces([folder / name]), name)
        if not pieces:
            return False
        try:
            new = tokenizer.extend(pieces)
        except ValueError as error:
            if not names_a_piece(str(error), pieces):
                raise AssertionError("the message does not say which piece is at fault") from error
            return False
        check_works(new, folder / "saved")
    assert all(new.id(piece.encode()) < len(new) for piece in pieces)
    assert new.at_version(tokenizer.version) == tokenizer
    assert list(new.spellings(since=tokenizer.version)) == list(range(len(tokenizer), len(new)))
    return True
