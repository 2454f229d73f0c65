"""Rebuild the vocabularies with which `hf-trie compare TEXT` runs the other algorithms.

For a fair comparison, they must have the same size and training text as the built-in tokenizer:

    python benchmarks/make_corpus.py corpus
    python scripts/make_rival_vocabularies.py corpus/*.train.jsonl.xz
"""

import argparse
import lzma

from hf_trie_tokenizer.compare.lineup import RIVALS, VOCABULARIES
from hf_trie_tokenizer.corpus import Corpus
from hf_trie_tokenizer.support.files import write_atomically

VOCAB_SIZE = 32_768


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("files", nargs="+", help="the built-in tokenizer's training files")
    parser.add_argument("--only", choices=[rival.name for rival in RIVALS])
    arguments = parser.parse_args()
    texts = list(Corpus(sorted(arguments.files)))
    for rival in RIVALS:
        if arguments.only not in (None, rival.name):
            continue
        adapter = rival.train(texts, VOCAB_SIZE)
        packed = lzma.compress(adapter.save(), preset=6 | lzma.PRESET_EXTREME)
        write_atomically(VOCABULARIES / rival.file, packed)
        print(f"{rival.file}: {adapter.size:,} ids, {len(packed):,} bytes", flush=True)


if __name__ == "__main__":
    main()
