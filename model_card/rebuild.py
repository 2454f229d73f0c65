"""Rebuild the built-in tokenizer, and the generated part of its card.

    python model_card/rebuild.py CORPUS_FOLDER [--check]

The folder is what benchmarks/make_corpus.py writes.
"""

import argparse
import dataclasses
import hashlib
from pathlib import Path

from hf_trie_tokenizer import Config, Tokenizer, card, train
from hf_trie_tokenizer.core.engine import Engine
from hf_trie_tokenizer.corpus import Corpus
from hf_trie_tokenizer.formats import trie_vocab
from hf_trie_tokenizer.tokenizer import BUILT_IN_FILE, engine_of

HERE = Path(__file__).parent
CARD = HERE / "README.md"
MARKER = "<!-- rebuild.py writes the rest. -->\n\n"
CORPORA = ("english", "multilingual", "code")
TEXT_SHA256 = "70cba282605e77cf0d7d473999391103eb152eb82c69898ad14c9e1af462f5ed"

CONFIG = Config(
    special_tokens=[
        *("<|endoftext|>", "<|startoftext|>", "<|pad|>", "<|mask|>"),
        *("<|system|>", "<|user|>", "<|assistant|>", "<|tool|>", "<|end|>"),
        *("<|fim_prefix|>", "<|fim_middle|>", "<|fim_suffix|>"),
    ],
    eos="<|endoftext|>",
    bos="<|startoftext|>",
    pad="<|pad|>",
)


def read(folder: Path, part: str) -> dict[str, list[str]]:
    return {name: list(Corpus(folder / f"{name}.{part}.jsonl.xz")) for name in CORPORA}


def rebuild(folder: Path) -> dict[Path, bytes]:
    texts = [text for corpus in read(folder, "train").values() for text in corpus]
    if (found := hashlib.sha256("\0".join(texts).encode()).hexdigest()) != TEXT_SHA256:
        raise SystemExit(
            f"the training text in {folder} has the SHA-256 {found}, not {TEXT_SHA256}. "
            "It was made from other versions of the packages, and would give another tokenizer."
        )
    trained = train(texts, 32_768, CONFIG, phrases=False, reserved=52, sample_mb=128)
    # The role comes afterwards, since training would make the mask take the space before it.
    definition = dataclasses.replace(
        engine_of(trained).definition,
        config=trained.config.replace(mask="<|mask|>"),
        settings={"chat_template": (HERE / "chat_template.jinja").read_text(encoding="utf-8")},
    )
    held_out = {f"{name}.test": texts for name, texts in read(folder, "test").items()}
    written = CARD.read_text(encoding="utf-8").partition(MARKER)[0]
    return {
        BUILT_IN_FILE: trie_vocab.dumps(definition),
        CARD: (written + MARKER + card.sections(Tokenizer(Engine(definition)), held_out)).encode(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Rebuild the built-in tokenizer.")
    parser.add_argument("corpus", type=Path, help="the folder with the train and test files")
    parser.add_argument("--check", action="store_true", help="compare, and write nothing")
    arguments = parser.parse_args()
    try:
        files = rebuild(arguments.corpus)
    except (OSError, ValueError) as error:
        raise SystemExit(str(error)) from None
    for path, data in files.items():
        if not arguments.check:
            path.write_bytes(data)
        elif path.read_bytes() != data:
            raise SystemExit(f"{path} differs from the rebuilt one")
        print(f"{path.name}: {len(data):,} bytes, {'the same' if arguments.check else 'written'}")


if __name__ == "__main__":
    main()
