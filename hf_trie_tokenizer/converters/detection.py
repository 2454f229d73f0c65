"""Telling which format a file has, or why it is no vocabulary."""

import re
from pathlib import Path

from ..corpus.compression import compression_of
from ..support.errors import FileError
from ..support.files import refuse_lfs_pointer
from ..support.text import NOT_TEXT, as_utf8_blocks, decode_text, is_binary
from . import rwkv, tiktoken_ranks
from .lines import COLUMNS, SCORED, split_lines

_WRONG_KINDS = {
    rb"(?i:\s*<!doctype html|<html>\s*<head)": "is a web page. Download the raw file",
    rb"#version:": "is a list of BPE merges. Convert the vocab.json beside it",
    rb"PK\x03\x04": "is an archive or a checkpoint. Convert the tokenizer's own file",
    rb'GGUF[^\n\r]\0|.{5}\0{3}\{"': "holds weights. Convert the tokenizer's own file",
}
# The first piece of a protobuf model: two nested fields, then the tag of its score.
_SENTENCEPIECE_START = re.compile(rb"\n.\n.[^\x15]{1,40}\x15", re.DOTALL)
_JSON_START = re.compile(r'\s*(\{\s*"[^\n]*"\s*:|\[\s*"[^\n]*"\s*[,\]])')
_RWKV_START = re.compile(r"[0-9]+ b?['\"].*")
_UNK_LINE = re.compile(r"(?:\A|[\r\n])\[UNK\](?:[\t\r\n]|\Z)")
_LIST_SUFFIXES = ("", ".txt", ".vocab", ".list", ".tsv")
# Any text can be read as one piece a line, so these would be misread without a word.
_NOT_LISTS = {
    **COLUMNS,
    re.compile(r"\S+ +\S+( +\S+){3}.*"): "reads like running text; give a vocabulary file",
}


def detect(path: Path, data: bytes) -> str:
    """One of the names that `format` takes."""
    refuse_lfs_pointer(path, data)
    if compression_of(data):
        raise FileError(path, "is compressed. Unpack it first.")
    for start, problem in _WRONG_KINDS.items():
        if re.match(start, b"".join(as_utf8_blocks(data[:200], ())), re.DOTALL):
            raise FileError(path, f"{problem}.")
    if _is_sentencepiece(path, data):
        return "sentencepiece"
    if is_binary(data):
        raise FileError(path, f"is {NOT_TEXT}. Give a vocabulary file, saved as UTF-8.")
    text = decode_text(data, path)
    if not text.strip("\r\n"):
        raise FileError(path, "is empty. Copy or download it again.")
    if path.suffix.lower() == ".json" or _JSON_START.match(text[:4096]):
        return "json"
    return _line_format(path, text)


def _is_sentencepiece(path: Path, data: bytes) -> bool:
    """Llama 3's tokenizer.model is a rank file, so the suffix alone does not decide."""
    has_rank = tiktoken_ranks.LINE.search(data[:80].decode("latin-1").replace("\0", ""))
    is_named_so = path.suffix.lower() in (".model", ".spm")
    return bool(_SENTENCEPIECE_START.match(data)) or (is_named_so and not has_rank)


def _line_format(path: Path, text: str) -> str:
    """By most of the first lines, so that a damaged line is blamed by the right reader."""
    suffix = path.suffix.lower()
    head = [line for line in split_lines(text.lstrip("\r\n")[:20_000])[:50] if line]

    def most_match(pattern: re.Pattern[str]) -> bool:
        return 2 * sum(bool(pattern.fullmatch(line)) for line in head) >= len(head)

    if most_match(rwkv.LINE) or _RWKV_START.fullmatch(head[0]):
        return "rwkv"
    is_padded = any("=" in line for line in head)
    if suffix in (".tiktoken", ".model") or (most_match(tiktoken_ranks.LINE) and is_padded):
        return "tiktoken"
    has_unk = bool(_UNK_LINE.search(text))
    if (has_unk or path.name == "vocab.txt") and re.search(r"[\r\n]##[^#\s]", text):
        return "wordpiece"
    if most_match(SCORED) and (suffix == ".vocab" or re.search(r"[\r\n]▁", text)):
        return "sentencepiece-vocab"
    if has_unk:
        return "wordpiece"
    problems = [problem for pattern, problem in _NOT_LISTS.items() if most_match(pattern)]
    if most_match(re.compile(r"\S+ \S+")) and (path.name == "merges.txt" or "Ġ " in text):
        problems.append("is a list of BPE merges; convert the vocab.json beside it")
    if head[:1] == ["[PAD]"] and "[unused" in text:
        problems.append("starts like BERT's vocab.txt but has no [UNK]; copy or download it again")
    if suffix not in _LIST_SUFFIXES:
        problems.append("is in no known vocabulary format")
    if problems:
        raise FileError(
            path, f'{problems[0]}. If each whole line is a piece, set format to "pieces".'
        )
    return "pieces"
