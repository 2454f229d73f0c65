"""Pretrain a small causal model on a CPU, report its bits per byte, and sample from it.

    python examples/pretrain.py corpus/*.jsonl
    python examples/pretrain.py book.txt --split paragraph --tokenizer openai-community/gpt2

Needs torch and accelerate.
"""

import argparse
import math
from pathlib import Path

import numpy as np
from torch.utils.data import Subset
from transformers import (
    LlamaConfig,
    LlamaForCausalLM,
    Trainer,
    TrainingArguments,
    set_seed,
)

from hf_trie_tokenizer import TrieTokenizer, convert, load
from hf_trie_tokenizer.corpus import Corpus
from hf_trie_tokenizer.shards import PackedDataset, shard

HELD_OUT = 0.05
MAX_EVALUATION_SAMPLES = 256


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Pretrain a small causal model on a corpus.")
    parser.add_argument(
        "inputs", nargs="+", help="text, JSON, CSV or Parquet: files, folders or globs"
    )
    parser.add_argument("--split", default="file", help="a text's documents: file, line, paragraph")
    parser.add_argument("--tokenizer", help="a saved folder, or a source to convert")
    parser.add_argument("--output", type=Path, default="pretrained", help="for shards and model")
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--batch-size", type=int, default=8)
    parser.add_argument("--context", type=int, default=64, help="tokens in a sample")
    parser.add_argument("--width", type=int, default=64, help="a multiple of 16")
    parser.add_argument("--prompt", default="The")
    return parser.parse_args()


def bits_per_byte(
    trainer: Trainer, tokenizer: TrieTokenizer, dataset: PackedDataset, end: int
) -> float:
    """Unlike the loss per token, this compares across tokenizers, as long as they are lossless."""
    samples = Subset(dataset, range(0, len(dataset), -(-len(dataset) // MAX_EVALUATION_SAMPLES)))
    labels = np.concatenate([sample["labels"] for sample in samples])
    predicted = labels[labels != -100]  # Nothing predicts the first token of a document.
    text = tokenizer.core.detokenize_bytes(predicted[predicted != end])
    nats: float = trainer.evaluate(samples)["eval_loss"] * len(predicted)
    return nats / math.log(2) / len(text)


def main() -> None:
    arguments = parse_arguments()
    set_seed(0)

    # `convert` also opens a saved tokenizer. The model is new, so any vocabulary will do.
    core = convert(arguments.tokenizer, lossless=True) if arguments.tokenizer else load()
    tokenizer = TrieTokenizer.from_core(core)
    if tokenizer.eos_token is None:
        tokenizer.add_special_tokens({"eos_token": "<|endoftext|>"})

    # Named for the tokenizer and the split, since a folder of shards is never overwritten.
    shards = arguments.output / f"shards-{arguments.split}-{tokenizer.core.fingerprint[:8]}"
    corpus = Corpus(arguments.inputs, split=arguments.split)
    try:
        manifest = shard(corpus, shards, tokenizer=tokenizer, validation=HELD_OUT)
    except ValueError as error:
        raise SystemExit(error) from None
    end = manifest["options"]["eos"]  # With a chat template, this is not the tokenizer's `eos`.
    packing = {"length": arguments.context, "position_ids": True}
    budget = arguments.steps * arguments.batch_size * arguments.context
    training = PackedDataset(shards, seed=0, tokens=budget, **packing)
    evaluation = PackedDataset(shards, split="validation", **packing)
    print(f"training on {budget:,} tokens, or {training.epochs[shards]:.2f} epochs")

    config = LlamaConfig(
        vocab_size=len(tokenizer),  # Unlike `vocab_size`, `len` counts added tokens.
        hidden_size=arguments.width,
        intermediate_size=4 * arguments.width,
        num_hidden_layers=2,
        num_attention_heads=4,
        tie_word_embeddings=True,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=end,
        pad_token_id=tokenizer.pad_token_id,
    )
    model = LlamaForCausalLM(config)
    trainer = Trainer(
        model,
        TrainingArguments(
            str(arguments.output),
            max_steps=arguments.steps,
            per_device_train_batch_size=arguments.batch_size,
            learning_rate=5e-3,
            warmup_steps=arguments.steps // 10,
            logging_steps=50,
            train_sampling_strategy="sequential",  # The dataset is shuffled already.
            save_strategy="no",
            use_cpu=True,
            report_to="none",
        ),
        train_dataset=training,
        processing_class=tokenizer,  # Saved beside the model, for AutoTokenizer.
    )
    before = bits_per_byte(trainer, tokenizer, evaluation, end)
    trainer.train()
    after = bits_per_byte(trainer, tokenizer, evaluation, end)
    trainer.save_model()

    prompt = tokenizer(
        arguments.prompt, add_special_tokens=False, return_tensors="pt", return_token_type_ids=False
    )
    sample = model.generate(**prompt, do_sample=True, top_k=40, max_new_tokens=48, use_cache=True)
    print(f"bits per byte on held-out text: {before:.3f} before, {after:.3f} after")
    print(f"sample: {tokenizer.decode(sample[0], skip_special_tokens=True)}")


if __name__ == "__main__":
    main()
