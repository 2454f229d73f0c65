"""Reads tiktoken's rank files, in which each line has a piece in base64 and its rank, or id."""

import base64
import importlib.util
import re
from pathlib import Path

from ..core.vocabulary import Piece
from .imported import Imported, SourceEncoder
from .lines import place_lines, split_lines

_BASE64 = r"(?:[A-Za-z0-9+/]{4})*[A-Za-z0-9+/]{2}(?:[A-Za-z0-9+/]{2}|[A-Za-z0-9+/]=|==)"
LINE = re.compile(rf"({_BASE64})[ \t]+([0-9]{{1,18}})[ \t]*")

_CONTRACTIONS = r"'(?:[sdmt]|ll|ve|re)"
# These are the regular expressions with which GPT-2 and GPT-4 split text into words.
SPLITS = {
    "GPT-2": rf"{_CONTRACTIONS}| ?\p{{L}}+| ?\p{{N}}+| ?[^\s\p{{L}}\p{{N}}]+|\s+(?!\S)|\s+",
    "GPT-4": rf"(?i:{_CONTRACTIONS})|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|\p{{N}}{{1,3}}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
}


def read(path: Path, text: str) -> Imported:
    lines = [line.strip(" \t") for line in split_lines(text)]
    # Whisper's file has an empty piece, which no text can produce. It leaves a gap.
    empty = {
        line: found for line in lines if (found := re.fullmatch(r"=[ \t]+([0-9]{1,18})", line))
    }
    lines = ["" if line in empty else line for line in lines]
    imported = Imported("tiktoken", place_lines(path, lines, _parse_line))
    imported.reserve(max([0, *(int(found[1]) for found in empty.values())]) + 1)
    imported.cannot_honour("the BPE merges, which the ranks imply")
    imported.notes.append(
        "A rank file holds no special tokens; name any that you need, with their ids."
    )
    ranks = {piece: id_ for id_, piece in enumerate(imported.pieces) if piece}
    split = assumed_split(ranks)
    compare_with_tiktoken(imported, ranks, SPLITS[split])
    if callable(imported.load_encoder):
        imported.notes.append(f"It holds no word split either, so a comparison assumes {split}'s.")
    return imported


def compare_with_tiktoken(imported: Imported, ranks: dict[bytes, int], split: str) -> None:
    """Sets tiktoken as the algorithm to compare with, or records why it cannot be run.

    `split` is the regular expression that splits text into words.
    """

    def load_encoder() -> SourceEncoder:
        import tiktoken

        encoding = tiktoken.Encoding(
            "source", pat_str=split, mergeable_ranks=ranks, special_tokens={}
        )
        return lambda texts: [encoding.encode_ordinary(text) for text in texts]

    if importlib.util.find_spec("tiktoken") is None:
        imported.load_encoder = "tiktoken is not installed (`pip install tiktoken`)"
    elif imported.vocabulary().missing_bytes():
        imported.load_encoder = "tiktoken needs a rank for every byte"
    else:
        imported.load_encoder = load_encoder


def assumed_split(ranks: dict[bytes, int]) -> str:
    """Guesses the key of `SPLITS` from the vocabulary's size, since a rank file names no split."""
    return "GPT-2" if len(ranks) < 60_000 else "GPT-4"


def _parse_line(line: str, index: int) -> tuple[Piece, int]:
    if not (found := LINE.fullmatch(line)):
        raise ValueError(f"expected a piece in base64 and its rank, not {line[:60]!r}")
    return base64.b64decode(found[1]), int(found[2])
