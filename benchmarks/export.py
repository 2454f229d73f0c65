"""Time a saved tokenizer.json on one core, in the installed `tokenizers` and in others.

pip install --no-deps --target newer 'tokenizers>=1'
python benchmarks/export.py corpus/english.test.jsonl.xz --also newer
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import print_table, seconds

from hf_trie_tokenizer import load
from hf_trie_tokenizer.corpus import Corpus
from hf_trie_tokenizer.support.sampling import batches

# This runs in a process of its own, since one process can import only one version of `tokenizers`.
# Each pass loads the tokenizer again, so that none has a warm cache.
WORKER = """if True:
    import json, sys, time, tokenizers
    texts, expected = json.load(sys.stdin)
    times = []
    for _ in range(3):
        stock = tokenizers.Tokenizer.from_file(sys.argv[1])
        if hasattr(stock, "compile"):
            encode = stock.compile().encode_batch
        else:
            encode = stock.encode_batch_fast
        start = time.perf_counter()
        rows = encode(texts, add_special_tokens=False)
        times.append(time.perf_counter() - start)
        assert [list(row.ids) for row in rows] == expected
    print(json.dumps([tokenizers.__version__, min(times)]))"""


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the export.")
    parser.add_argument("corpus", help="its first two megabytes are used")
    parser.add_argument("--tokenizer", help="a saved folder; by default the built-in one")
    parser.add_argument("--also", action="append", default=[], help="a folder with `tokenizers`")
    arguments = parser.parse_args()
    ours, texts = load(arguments.tokenizer), next(batches(Corpus(arguments.corpus), len, 2 * 10**6))
    job = json.dumps([texts, ours.tokenize_batch(texts, allow_special=True).tolist()]).encode()
    times = {"ours": min(seconds(lambda: ours.tokenize_batch(texts, threads=1)) for _ in range(5))}
    with tempfile.TemporaryDirectory() as folder:
        ours.save(folder)
        for path in ["", *arguments.also]:
            settings = {"PYTHONPATH": path, "TOKENIZERS_PARALLELISM": "false"}
            command = [sys.executable, "-c", WORKER, str(Path(folder, "tokenizer.json"))]
            printed = subprocess.check_output(command, input=job, env=os.environ | settings)
            version, took = json.loads(printed)
            times[f"tokenizers {version}"] = took
    size = len("".join(texts).encode()) / 1e6
    rows = {name: [f"{size / t:.1f}", f"{t / times['ours']:.0f}"] for name, t in times.items()}
    print_table("The export", ["MB/s", "Times as long"], rows)


if __name__ == "__main__":
    main()
