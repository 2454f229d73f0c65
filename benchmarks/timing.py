"""What the benchmarks share: one thread, and reading corpora."""

import gzip
import json
import lzma
import os
from pathlib import Path


def use_one_thread() -> None:
    """Call before importing any tokenizer. Some peers have no setting, and count the cores."""
    os.environ |= {
        "RAYON_NUM_THREADS": "1",
        "TOKENIZERS_PARALLELISM": "false",
        "HF_TRIE_THREADS": "1",
    }
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def read_corpora(paths: list[Path], field: str = "text") -> dict[str, list[str]]:
    """Files whose names start alike, such as english.train and english.test, are one corpus."""
    corpora: dict[str, list[str]] = {}
    for path in paths:
        opener = {".xz": lzma.open, ".gz": gzip.open}.get(path.suffix, open)
        texts = corpora.setdefault(path.name.partition(".")[0], [])
        number = 0
        try:
            with opener(path, "rb") as file:
                for number, line in enumerate(file, 1):  # noqa: B007
                    if line.strip():
                        texts.append(json.loads(line)[field].encode().decode())
        except (OSError, EOFError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise SystemExit(
                f"{path}, line {number}: expected UTF-8 JSON with a {field!r} string ({error!r})"
            ) from None
        if not any(texts):
            raise SystemExit(f"{path} holds no text")
    return corpora
