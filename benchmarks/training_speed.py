"""Time training against the fastest BPE trainers, and measure its peak memory.

    python benchmarks/training_speed.py CORPUS_FOLDER english multilingual code

The folder holds NAME.train.* for each corpus that is named. Each trainer runs in its own process on
one core, learns from all of those corpora together, and is timed in CPU seconds. gigabpe and
gigatoken read a plain text file. rustbpe and the trie get a list of texts, and the trie is also
timed from a JSONL file.
"""

import argparse
import json
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from timing import in_new_process, megabytes, print_table, read_corpora, use_one_thread

OURS = "Trie"
TRAINERS = [OURS, "Trie, from JSONL", "gigabpe", "gigatoken", "rustbpe"]
GROWING_MB = 2500


def prepared(trainer: str, folder: Path, size: int) -> Callable[[], object]:
    """Imports the trainer and loads its input, and returns the function that is to be timed."""
    plain, records = folder / "corpus.txt", folder / "corpus.jsonl"
    if trainer == "gigabpe":
        import gigabpe

        return lambda: gigabpe.train_bpe(
            [str(plain)], vocab_size=size, pretokenizer="bytelevel", threads=1
        )
    if trainer == "gigatoken":
        import gigatoken

        return lambda: gigatoken.train_bpe(plain, size, [])

    from hf_trie_tokenizer import train
    from hf_trie_tokenizer.corpus import Corpus

    texts = Corpus(records) if trainer == "Trie, from JSONL" else list(Corpus(records))
    if trainer == "rustbpe":
        import rustbpe

        return lambda: rustbpe.Tokenizer().train_from_iterator(iter(texts), vocab_size=size)
    return lambda: train(texts, size, sample_mb=10_000, progress=False)


def timed(trainer: str, folder: Path, size: int) -> float:
    work = prepared(trainer, folder, size)
    began = time.process_time()
    work()
    return time.process_time() - began


def speed_row(texts: list[str], size: int, passes: int) -> list[str]:
    """Returns a cell for each trainer: its best time, and that time divided by ours."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "corpus.txt").write_text("\n".join(texts), encoding="utf-8")
        lines = (json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in texts)
        (folder / "corpus.jsonl").write_text("".join(lines), encoding="utf-8")
        runs = [
            {each: in_new_process(timed, each, folder, size) for each in TRAINERS}
            for _ in range(passes)
        ]
    best = {each: min(run[each] for run in runs) for each in TRAINERS}
    return [f"{took:.2f} s ({took / best[OURS]:.2f})" for took in best.values()]


def with_growing_words(texts: list[str], total: int) -> Iterator[str]:
    """Repeats the texts for `total` bytes, in such a way that new words keep appearing.

    Every fourth text has its letters permuted at random, so the number of distinct words grows as
    it does in a large corpus.
    """
    alphabet = "abcdefghijklmnopqrstuvwxyz"
    shuffle = random.Random(0).sample
    while total > 0:
        for number, text in enumerate(texts):
            if number % 4 == 0:
                cipher = bytes.maketrans(alphabet.encode(), bytes(shuffle(alphabet.encode(), 26)))
                text = text.encode().translate(cipher).decode()
            yield text
            if (total := total - len(text.encode())) <= 0:
                return


def peak_memory(paths: list[Path], size: int) -> list[str]:
    """Trains on `GROWING_MB` of text, and returns the peak memory and the memory held before."""
    from hf_trie_tokenizer import train

    texts = [text for corpus in read_corpora(paths).values() for text in corpus]
    held = megabytes("VmRSS")
    train(with_growing_words(texts, GROWING_MB * 10**6), size, progress=False)
    return [f"{megabytes('VmHWM'):,.0f} MB", f"{held:,.0f} MB"]


def main() -> None:
    parser = argparse.ArgumentParser(description="Time training against BPE trainers.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+", help="The corpora, which are learned from together.")
    parser.add_argument("--vocab-size", type=int, default=32_768)
    parser.add_argument("--passes", type=int, default=3, help="The best of so many counts.")
    parser.add_argument("--memory", action="store_true", help="Measure peak memory instead.")
    arguments = parser.parse_args()
    use_one_thread()

    paths, size = [], arguments.vocab_size
    for name in arguments.names:
        if not (found := sorted(arguments.folder.glob(f"{name}.train.*"))):
            raise SystemExit(f"{arguments.folder} has no file named {name}.train.*")
        paths += found

    if arguments.memory:
        cells = in_new_process(peak_memory, paths, size)
        print_table(
            f"{size:,} ids",
            ["Peak memory", "Of that, the benchmark's own texts"],
            {f"{GROWING_MB:,} MB whose rare words keep growing": cells},
        )
    else:
        texts = [text for corpus in read_corpora(paths).values() for text in corpus]
        total = sum(len(text.encode()) for text in texts)
        row = {f"{total / 1e6:.0f} MB, {size:,} ids": speed_row(texts, size, arguments.passes)}
        print_table("CPU time, and how many times as fast the trie is", TRAINERS, row)


if __name__ == "__main__":
    main()
