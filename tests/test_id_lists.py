"""Tests that ids which are read in small parts give the same result as when read whole."""

import io
import json
import subprocess
import sys

import pytest

from hf_trie_tokenizer.cli import id_lists

IDS = [n * 7919 % 50_000 for n in range(300)]
LINE = " ".join(map(str, IDS))
SHAPES = {
    "line": (LINE + "\n\n", [IDS]),
    "lines": (f"\n7\n{LINE}\r\n\r\n[8]\r9", [[], [7], IDS, [], [8], [9]]),
    "column": ("\n" + "\n".join(map(str, IDS)), [IDS]),
    "singles first": ("1\n" * 99 + "2 3\n", [[1]] * 99 + [[2, 3]]),
    "list": (f"{IDS}\n{IDS}", [IDS, IDS]),
    "wrapped": (json.dumps(IDS, indent=1), [IDS]),
    "long wrapped": (f"{str(IDS)[:-1]},\n 5]", [[*IDS, 5]]),
    "long commas": (f"{LINE},\n{LINE}", [IDS * 2]),
    "more fields": (json.dumps({"ids": IDS, "a": "\\", "b": ['"', 1] * 9}), [IDS]),
    "commas": (",\n".join(map(str, IDS)), [IDS]),
    "objects": ((json.dumps({"ids": IDS, "pieces": ["]"] * 99}) + "\n") * 2, [IDS, IDS]),
    "ids last": (json.dumps({"pieces": ["]"] * 99, "ids": IDS}), [IDS]),
    "wrapped object": (json.dumps({"ids": IDS, "pieces": []}, indent=1), [IDS]),
    "no commas": (f"[ {LINE} ]\n[]", [IDS, []]),
    "nested ids": (json.dumps({"a": [{"ids": [1]}], "b": "ids", "ids": IDS}), [IDS]),
    "blank lines": ("1 2\n \n3 4\n \t\n", [[1, 2], [], [3, 4]]),
    "no ids": ('{"ids": []}', [[]]),
    "nothing": ("", [[]]),
}


def read(data):
    texts = id_lists.texts_in(io.BytesIO(data), "ids.txt")
    return [[id_ for run in runs for id_ in run] for _, runs in texts]


@pytest.fixture(params=[23, 64, 2**18])
def parts(request, monkeypatch):
    monkeypatch.setattr(id_lists, "_PART_SIZE", request.param)
    monkeypatch.setattr(id_lists, "_BATCH_SIZE", request.param)


@pytest.mark.usefixtures("parts")
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_shape_reads_the_same_in_parts(shape, codec):
    text, expected = SHAPES[shape]
    assert read(text.encode(codec)) == expected


@pytest.mark.usefixtures("parts")
@pytest.mark.parametrize(
    "text",
    [
        *(str(IDS)[:-1], f"{IDS} 1", f"{LINE} x", f"{LINE} {'1' * 99}", f'{{"ids": {IDS}'[:-9]),
        *(SHAPES["wrapped object"][0] * 2, SHAPES["objects"][0][:-9]),
        pytest.param(f'{{"ids": [{"9" * 5000}]}}', id="thousands of digits"),
    ],
)
def test_damage_is_refused_in_parts_too(text):
    with pytest.raises(ValueError, match=r"not an id|no end|not valid JSON"):
        read(text.encode())


@pytest.mark.parametrize(
    "fields",
    ["", '"ids": 1', '"ids": [1.0]', '"ids": [true]', '"ids": [[1]]', '"ids": [1], "ids": [2]'],
)
def test_an_object_needs_one_list_of_whole_numbers(fields):
    with pytest.raises(ValueError, match='one "ids", a list of whole numbers'):
        read(f"{{{fields}}}".encode())


def test_bytes_that_are_not_text_are_named():
    with pytest.raises(ValueError, match=r"ids\.txt, line 2: this is not UTF-8"):
        read(b"1 2\n3 \xff\n")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak of memory as Linux counts it")
def test_encode_and_decode_hold_no_more_of_a_longer_text(tmp_path):
    def peak(*arguments, out):
        code = "import atexit, sys; from hf_trie_tokenizer.cli import main; "
        code += "atexit.register(lambda: sys.stderr.write(open('/proc/self/status').read()))"
        with (tmp_path / out).open("wb") as file:
            command = [sys.executable, "-c", code + "; main()", *arguments]
            done = subprocess.run(
                command, stdout=file, stderr=subprocess.PIPE, cwd=tmp_path, check=True
            )
        return int(done.stderr.partition(b"VmHWM:")[2].split()[0])

    peaks = []
    for megabytes in (2, 12):
        (tmp_path / "text").write_text(text := "one é kiwi\n" * (megabytes * 10**6 // 12))
        encoding = peak("encode", "--json", "-f", "text", out="ids")
        peaks.append((encoding, peak("decode", "--json", "-f", "ids", out="back")))
        assert json.loads((tmp_path / "back").read_text()) == {"text": text}
    assert all(large < small + 15_000 for small, large in zip(*peaks, strict=True))
