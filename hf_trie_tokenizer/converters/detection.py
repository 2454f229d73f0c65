"""Detects the format of a vocabulary file, and refuses files that are no vocabularies."""

import re
from pathlib import Path

from ..corpus.compression import compression_of
from ..support.errors import FileError
from ..support.files import refuse_lfs_pointer
from ..support.text import NOT_TEXT, as_utf8_blocks, decode_text, is_binary
from . import piece_list, tiktoken_ranks
from .lines import SCORED, TABLE_ROWS, refuse_rows, split_lines

# These patterns match the first bytes of files that users mistake for vocabularies.
_NON_VOCABULARY_SIGNATURES = {
    rb"(?i:\s*<!doctype html|<html>\s*<head)": "is a web page. Download the raw file",
    rb"#version:": "is a list of BPE merges. Convert the vocab.json beside it",
    rb"PK\x03\x04": "is an archive or a checkpoint. Convert the tokenizer's own file",
    rb'GGUF[^\n\r]\0|.{5}\0{3}\{"': "holds weights. Convert the tokenizer's own file",
}
# A SentencePiece model starts with its first piece: two nested protobuf fields, and then the tag of
# the piece's score.
_SENTENCEPIECE_START = re.compile(rb"\n.\n.[^\x15]{1,40}\x15", re.DOTALL)
_JSON_START = re.compile(r'\s*(\{\s*"[^\n]*"\s*:|\[\s*"[^\n]*"\s*[,\]])')
_RWKV_START = re.compile(r"[0-9]+ b?['\"].*")
_CONTINUATION = re.compile(r"##[^#\s]")
_FIRST_MERGE = re.compile(r"[Ġ▁] \S+")
_LIST_SUFFIXES = ("", ".txt", ".vocab", ".list", ".tsv")
# A line of five or more words is more likely a sentence than a piece.
_SENTENCES = {re.compile(r"\S+( +\S+){4}.*"): "reads like running text; give a vocabulary file"}
_LITERAL_LIST_ADVICE = 'If each whole line is a piece, set format to "pieces".'


def detect(path: Path, data: bytes) -> str:
    """Returns the format of the file with this path and content, as one of `readers.FORMATS`.

    Raises FileError, with advice, if the file is no vocabulary or could be misread.
    """
    refuse_lfs_pointer(path, data)
    if compression_of(data):
        raise FileError(path, "is compressed. Unpack it first.")
    for start, problem in _NON_VOCABULARY_SIGNATURES.items():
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
    return _detect_line_format(path, text)


def _is_sentencepiece(path: Path, data: bytes) -> bool:
    """Tells whether the file is a SentencePiece model, which may be a damaged one.

    The suffix alone does not decide, because Llama 3's tokenizer.model is a tiktoken rank file.
    """
    has_rank = tiktoken_ranks.LINE.search(data[:80].decode("latin-1").replace("\0", ""))
    has_model_suffix = path.suffix.lower() in (".model", ".spm")
    return bool(_SENTENCEPIECE_START.match(data)) or (has_model_suffix and not has_rank)


def _detect_line_format(path: Path, text: str) -> str:
    """Detects a text format by the file's name, its first line, or a line unique to the format."""
    suffix, lines = path.suffix.lower(), split_lines(text)
    first = next(filter(None, lines))
    if path.name.startswith("rwkv_vocab") or _RWKV_START.fullmatch(first):
        return "rwkv"
    if suffix in (".tiktoken", ".model") or (tiktoken_ranks.LINE.fullmatch(first) and "=" in first):
        return "tiktoken"
    names = [line.partition("\t")[0].rstrip(" ") for line in lines]
    has_continuations = any(map(_CONTINUATION.match, names)) and not piece_list.is_byte_level(names)
    if "[UNK]" in names and has_continuations:
        return "wordpiece"
    if SCORED.fullmatch(first) and (suffix == ".vocab" or any(n.startswith("▁") for n in names)):
        return "sentencepiece-vocab"
    refuse_rows(path, lines, TABLE_ROWS | _SENTENCES, _LITERAL_LIST_ADVICE)
    if path.name == "vocab.txt" and has_continuations:
        return "wordpiece"
    if "[UNK]" in names and not piece_list.find_word_mark(names):
        if any(name.startswith(" ") for name in names):
            raise FileError(
                path,
                "has WordPiece's [UNK], but also pieces that start with a space, which match no "
                f'word. If it is WordPiece, set format to "wordpiece". {_LITERAL_LIST_ADVICE}',
            )
        return "wordpiece"
    if problem := _reason_to_doubt_list(path, [line for line in lines if line]):
        raise FileError(path, f"{problem}. {_LITERAL_LIST_ADVICE}")
    return "pieces"


def _reason_to_doubt_list(path: Path, lines: list[str]) -> str | None:
    """Returns the reason to doubt that these lines are a list of pieces, or None if there is none.

    Any text can be read as one piece on each line, so a wrong file would otherwise raise no error.
    """
    if path.name == "merges.txt" or _FIRST_MERGE.fullmatch(lines[0]):
        return "is a list of BPE merges; convert the vocab.json beside it"
    if lines[0] == "[PAD]" and any(line.startswith("[unused") for line in lines):
        return "starts like BERT's vocab.txt but has no [UNK]; copy or download it again"
    if path.suffix.lower() not in _LIST_SUFFIXES:
        return "is in no known vocabulary format"
    if len(lines) == 1 and re.search(r"\S[ \t,;|]", lines[0]):
        return "has all of its words on one line; put each piece on a line of its own"
    if all(line.endswith((" ", "\t")) for line in lines) or not lines[-1].strip(" "):
        return "has spaces at the end of each line, or of the file; remove them if they are strays"
    return None
