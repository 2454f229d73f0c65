"""Corpora and helpers for the tests of the trainer."""

import functools
import random
import re
from pathlib import Path
from pydoc_data.topics import topics

import regex

# This is GPT-4's split pattern, except that marks count as letters.
WORDS = regex.compile(
    r"[^\r\n\p{L}\p{M}\p{N}]?[\p{L}\p{M}]+|\p{N}{1,3}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]|\s+"
)


@functools.cache
def prose():
    """Returns Python's language reference: 400 KB of English, in some 300 documents."""
    paragraphs = list(dict.fromkeys("\n\n".join(topics.values()).split("\n\n")))
    return ["\n\n".join(paragraphs[i : i + 6]) for i in range(0, len(paragraphs), 6)]


@functools.cache
def code():
    """Returns the source files of `asyncio`, as a corpus of code."""
    sources = sorted(Path(re.__file__).parents[1].glob("asyncio/*.py"))
    return [path.read_text(encoding="utf-8") for path in sources]


def mixed(count=200, seed=0):
    """Returns documents whose frequent strings would break each of the limits on pieces."""
    phrases = [
        *("one two three four five six", "a.b.c.d.e.f", "+ - * / = <", "20240131", "٠١٢٣٤٥٦"),
        *("end.\nNext", "end;\r\n    next", "line\u2028break", "日本語の文章です。", "🥝🥝🥝"),
        *("नमस्ते दुनिया", "naïve café", "=" * 300, "\t\tx", "<|endoftext|>"),
    ]
    choose = random.Random(seed).choices
    return [" ".join(choose(phrases, k=12)) for _ in range(count)]


LATIN, GREEK = "abcdefghijklmnopqrstuvwxyz", "αβγδεζηθικλμνξοπρστυφχψω"
HAN = "".join(map(chr, range(0x4E00, 0x4E00 + 150)))


def language(letters, space=" "):
    """Returns a function that writes `count` random words of a made-up language."""
    rng = random.Random(letters)
    words = ["".join(rng.choices(letters, k=rng.randint(3, 7))) for _ in range(250)]
    return lambda count, seed=0: space.join(random.Random(seed).choices(words, k=count))


def learned(tokenizer, first=256):
    """Returns the text of each piece from the id `first` on, without the special tokens.

    It raises if a piece is not valid UTF-8, which no learned piece may be.
    """
    special = set(tokenizer.config.special_tokens)
    texts = (tokenizer.detokenize_bytes([id_]).decode() for id_ in range(first, len(tokenizer)))
    return [text for text in texts if text not in special]


def tokens(tokenizer, texts):
    """Returns the number of tokens in all the texts together."""
    return len(tokenizer.tokenize_batch(texts).ids)
