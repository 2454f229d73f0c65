"""Provides the tokenizers, documents and helpers that the tests of shards share."""

import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ..helpers import make

ROOT = Path(__file__).parents[2]
WORDS = [" the", " cat", " sat", " on the", " mat", "\n"]
TOKENIZER = make(WORDS, bos="<s>", eos="</s>")
# The ids of this tokenizer need 32 bits.
WIDE = make({word: 65_536 + id_ for id_, word in enumerate(WORDS)}, eos="</s>")
BOS, EOS = TOKENIZER.id("<s>"), TOKENIZER.id("</s>")
UNIT_BYTES = 2**14
OPTIONS = {"tokenizer": TOKENIZER, "shard_size": 5000, "validation": 0.2, "seed": 3}

_random = random.Random(0)
DOCUMENTS = [
    f"{number}:" + "".join(_random.choices([*WORDS, " 🥝", "</s>"], k=_random.randrange(80)))
    for number in range(300)
]


def expected_ids(texts, tokenizer=TOKENIZER):
    """Returns the ids that shards should hold for each text, including the end token."""
    return [[*tokenizer.tokenize(text), tokenizer.id("</s>")] for text in texts]


def interrupt():
    raise KeyboardInterrupt


def contents(folder, pattern="**/*"):
    """Returns the bytes of each matching file, hidden ones included, by its relative path."""
    files = filter(Path.is_file, Path(folder).glob(pattern))
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def nanogpt_documents(folder, split="train", dtype="<u2"):
    """Returns the ids of each document in shards of the nanogpt format, using only NumPy."""
    return [
        row.tolist()
        for path in sorted(Path(folder, split).glob("*.bin"))
        for row in np.split(
            np.memmap(path, dtype, "r"), np.fromfile(path.with_suffix(".ends"), "<i8")[:-1]
        )
    ]


def run_scenario(name, *arguments, namespaces=()):
    """Runs a function of scenarios.py in a process of its own, and returns what it prints."""
    prefix = ["unshare", "--map-root-user", *namespaces] if namespaces else []
    if prefix:
        try:
            subprocess.run([*prefix, "true"], check=True, capture_output=True, text=True)
        except (OSError, subprocess.CalledProcessError) as error:
            pytest.skip(f"no namespace can be made here: {getattr(error, 'stderr', error)}")
    done = subprocess.run(
        [*prefix, sys.executable, "-m", "tests.shards.scenarios", name, *map(str, arguments)],
        cwd=ROOT,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()
