"""Pretrain a small causal model on a CPU, report its bits per byte, and sample from it.

    python examples/pretrain.py book.txt notes.txt --tokenizer openai-community/gpt2

Needs torch and accelerate.
"""

import argparse
import math
from pathlib import Path

import torch
from torch.utils.data import TensorDataset
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments, set_seed

from hf_trie_tokenizer import TrieTokenizer, convert

HELD_OUT = 0.05
MAX_EVALUATION_BLOCKS = 256


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Pretrain a small causal model on text files.")
    parser.add_argument("files", nargs="+", type=Path, help="UTF-8 text, one document a file")
    parser.add_argument("--tokenizer", required=True, help="a saved folder, or a source to convert")
    parser.add_argument("--output", default="pretrained", help="where to save model and tokenizer")
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--batch-size", type=int, default=8)
    parser.add_argument("--context", type=int, default=64, help="tokens in a block")
    parser.add_argument("--width", type=int, default=64, help="a multiple of 16")
    parser.add_argument("--prompt", default="The")
    return parser.parse_args()


def read_blocks(files: list[Path], tokenizer: TrieTokenizer, size: int) -> torch.Tensor:
    """All documents, each followed by EOS, cut into rows."""
    ids: list[int] = []
    for file in files:
        # The core takes bytes, and treats text that spells a special token as ordinary text.
        ids += [*tokenizer.core.tokenize(file.read_bytes()), tokenizer.eos_token_id]
    if len(ids) < 2 * size:
        raise SystemExit(f"the files hold {len(ids)} tokens, and at least {2 * size} are needed")
    return torch.tensor(ids[: len(ids) - len(ids) % size]).view(-1, size)


def collate(rows: list[tuple[torch.Tensor]]) -> dict[str, torch.Tensor]:
    batch = torch.stack([block for (block,) in rows])
    return {"input_ids": batch, "labels": batch}


def bits_per_byte(trainer: Trainer, tokenizer: TrieTokenizer, blocks: torch.Tensor) -> float:
    """Unlike the loss per token, this compares across tokenizers, as long as they are lossless."""
    predicted = blocks[:, 1:].flatten()  # Nothing predicts the first token of a block.
    text = tokenizer.core.detokenize_bytes(predicted[predicted != tokenizer.eos_token_id])
    nats: float = trainer.evaluate(TensorDataset(blocks))["eval_loss"] * len(predicted)
    return nats / math.log(2) / len(text)


def main() -> None:
    arguments = parse_arguments()
    set_seed(0)

    # `convert` also opens a saved tokenizer. The model is new, so any vocabulary will do.
    tokenizer = TrieTokenizer.from_core(convert(arguments.tokenizer, lossless=True))
    if tokenizer.eos_token is None:
        tokenizer.add_special_tokens({"eos_token": "<|endoftext|>"})

    blocks = read_blocks(arguments.files, tokenizer, arguments.context)
    blocks = blocks[torch.randperm(len(blocks))]  # The end of the text alone would be no fair test.
    held_out = min(math.ceil(len(blocks) * HELD_OUT), MAX_EVALUATION_BLOCKS)
    training, evaluation = blocks[:-held_out], blocks[-held_out:]

    config = LlamaConfig(
        vocab_size=len(tokenizer),  # Unlike `vocab_size`, `len` counts added tokens.
        hidden_size=arguments.width,
        intermediate_size=4 * arguments.width,
        num_hidden_layers=2,
        num_attention_heads=4,
        tie_word_embeddings=True,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
        pad_token_id=tokenizer.pad_token_id,
    )
    model = LlamaForCausalLM(config)
    trainer = Trainer(
        model,
        TrainingArguments(
            arguments.output,
            max_steps=arguments.steps,
            per_device_train_batch_size=arguments.batch_size,
            learning_rate=5e-3,
            warmup_steps=arguments.steps // 10,
            logging_steps=50,
            save_strategy="no",
            use_cpu=True,
            report_to="none",
        ),
        data_collator=collate,
        train_dataset=TensorDataset(training),
        processing_class=tokenizer,  # Saved beside the model, for AutoTokenizer.
    )
    before = bits_per_byte(trainer, tokenizer, evaluation)
    trainer.train()
    after = bits_per_byte(trainer, tokenizer, evaluation)
    trainer.save_model()

    prompt = tokenizer(
        arguments.prompt, add_special_tokens=False, return_tensors="pt", return_token_type_ids=False
    )
    sample = model.generate(**prompt, do_sample=True, top_k=40, max_new_tokens=48)
    print(f"bits per byte on held-out text: {before:.3f} before, {after:.3f} after")
    print(f"sample: {tokenizer.decode(sample[0], skip_special_tokens=True)}")


if __name__ == "__main__":
    main()
