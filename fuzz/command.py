"""What the command reads: the ids for decode, and the pieces for extend."""

import contextlib
import functools
import io
import json
import re
from pathlib import Path
from unittest import mock

from hf_trie_tokenizer import Tokenizer
from hf_trie_tokenizer.cli import decode, extend

from ._samples import tokenizers
from ._support import check_works, pack, scratch, unless_refused, unpack

_NAMES = ["ids.txt", "pieces.txt", "pieces.json"]
_tokenizers = functools.cache(tokenizers)


def seeds() -> list[bytes]:
    ids = ["0 1 2\n5,6;7\n\n", "[0, 1]\r\n[]", "0\n1\n", "[\n0,\n1\n]", '{"ids": [0, 7]}\n' * 2]
    pieces = ["jump\n over\r\n\n##ing\n", '["a b", "\\u00e9", "red"]']
    return [
        *(pack(b"\0\1", text.encode(name)) for text in ids for name in ("utf-8", "utf-16")),
        *(pack(bytes([1, number]), text) for text in pieces for number in (1, 3, 4)),
        pack(b"\2\5", pieces[1]),
    ]


def check(data: bytes) -> None:
    header, content = unpack(data, 2)
    kind, number = header.ljust(2, b"\0")[:2]
    tokenizer = _tokenizers()[number % len(_tokenizers())]
    with scratch() as folder:
        path = folder / _NAMES[kind % len(_NAMES)]
        path.write_bytes(content)
        (_check_decode if path.stem == "ids" else _check_extend)(tokenizer, path)


def _check_decode(tokenizer: Tokenizer, path: Path) -> None:
    def printed() -> list[str]:
        output = io.TextIOWrapper(written := io.BytesIO())
        opener = mock.patch.object(decode, "open_tokenizer", return_value=tokenizer)
        with opener, contextlib.redirect_stdout(output):
            decode.decode(files=[path], as_json=True)
        return [json.loads(line)["text"] for line in written.getvalue().splitlines()]

    texts, content = unless_refused(printed, path), path.read_bytes()
    # A line of numbers is one text, whatever parts them.
    if re.fullmatch(rb"[0-9 ,;\t]*", content) and not re.search(rb"[0-9]{31}", content):
        try:
            expected = [tokenizer.detokenize(list(map(int, re.findall(rb"[0-9]+", content))))]
        except ValueError:
            expected = None
        assert texts == expected


def _check_extend(tokenizer: Tokenizer, path: Path) -> None:
    pieces = unless_refused(lambda: extend._read_pieces(str(path), path.read_bytes()), path)
    # These messages show the piece in place of the file.
    if not pieces or (new := unless_refused(lambda: tokenizer.extend(pieces), "")) is None:
        return
    assert all(new.id(piece.encode()) < len(new) for piece in pieces)
    assert new.at_version(tokenizer.version) == tokenizer
    assert list(new.spellings(since=tokenizer.version)) == list(range(len(tokenizer), len(new)))
    check_works(new, path.with_name("saved"))
