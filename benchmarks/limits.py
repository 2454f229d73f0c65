"""Measure the matcher's CPU cycles per byte, beside the lower bound set by its memory loads.

    python benchmarks/limits.py corpus/*.test.jsonl.xz

This compiles `limits.cpp` with the kernel's sources, so it needs GCC or Clang.
"""

import argparse
import subprocess
import tempfile
import warnings
from pathlib import Path

from timing import print_table, read_corpora, use_one_thread

from hf_trie_tokenizer import convert
from hf_trie_tokenizer.tokenizer import engine_of

MODELS = {"GPT-2": "openai-community/gpt2", "XLM-R": "FacebookAI/xlm-roberta-base"}
KERNEL = Path(__file__).parents[1] / "hf_trie_tokenizer" / "_kernel"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", nargs="+", type=Path, help="any files that Corpus reads")
    corpora, table = read_corpora(parser.parse_args().corpus), {}
    warnings.simplefilter("ignore", UserWarning)
    use_one_thread()
    with tempfile.TemporaryDirectory() as scratch:
        program, keys, text = (Path(scratch, name) for name in ("limits", "keys", "text"))
        sources = [KERNEL / f"{name}.cpp" for name in ("lanes", "trie", "vector_lanes", "vectors")]
        sources.append(Path(__file__).with_suffix(".cpp"))
        subprocess.run(
            ["c++", "-std=c++17", "-O3", f"-I{KERNEL}", *sources, "-o", program], check=True
        )
        for name, model in MODELS.items():
            engine = engine_of(convert(model))
            pieces = [piece or b"" for piece in engine.matchable]
            # limits.cpp reads each piece as a two-byte length followed by the piece's bytes.
            keys.write_bytes(b"".join(len(piece).to_bytes(2, "little") + piece for piece in pieces))
            for corpus, texts in corpora.items():
                text.write_bytes(engine.normalize("".join(texts).encode()))
                table[f"{name}, {corpus}"] = subprocess.check_output(
                    [program, keys, text], text=True
                ).split()
    print_table(
        "Cycles a byte", ["Matching", "Its loads alone", "If all hit the first cache", "GHz"], table
    )


if __name__ == "__main__":
    main()
