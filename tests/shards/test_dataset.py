"""Tests `PackedDataset` on a single folder, alone and with transformers models."""

import itertools
import pickle

import pytest
import torch
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    LlamaConfig,
    LlamaForCausalLM,
    Trainer,
    TrainingArguments,
    default_data_collator,
    set_seed,
)

from hf_trie_tokenizer.shards import PackedDataset, shard

from .support import DOCUMENTS, TOKENIZER, WIDE, expected_ids


@pytest.mark.parametrize("format", ["megatron", "datatrove", "nanogpt", "llmc"])
@pytest.mark.parametrize("tokenizer", [TOKENIZER, WIDE], ids=["16 bits", "32 bits"])
@pytest.mark.parametrize("length", [37, 7000])
def test_samples_run_across_documents_and_shards(source, tmp_path, format, tokenizer, length):
    bits = 32 if tokenizer is WIDE else 16
    shard(source, tmp_path, tokenizer=tokenizer, format=format, shard_size=3000, bits=bits)
    rows = expected_ids(DOCUMENTS, tokenizer)
    tokens = [(id_, place) for row in rows for place, id_ in enumerate(row)]
    packed = PackedDataset(tmp_path, length=length, position_ids=True)
    plain = PackedDataset(tmp_path, length=length)
    assert len(packed) == len(tokens) // length
    for number, sample in enumerate(packed):
        ids, places = zip(*tokens[number * length :][:length], strict=True)
        positions = list(map(min, places, itertools.count()))
        assert {name: row.tolist() for name, row in sample.items()} == {
            "input_ids": list(ids),
            "position_ids": positions,
            "labels": [id_ if at else -100 for id_, at in zip(ids, positions, strict=True)],
        }
        assert [row.tolist() for row in plain[number].values()] == [list(ids)] * 2


def test_it_is_sent_to_loader_workers_without_its_tokens(source, tmp_path):
    shard(source, tmp_path, tokenizer=TOKENIZER)
    dataset = PackedDataset(tmp_path, length=8)
    last = dataset[-1]["input_ids"].tolist()
    assert len(sent := pickle.dumps(dataset)) < 2000
    assert pickle.loads(sent)[len(dataset) - 1]["input_ids"].tolist() == last


def test_what_cannot_be_served_is_refused(source, tmp_path):
    shard(source, tmp_path / "a", tokenizer=TOKENIZER)
    shard(source, tmp_path / "b", tokenizer=TOKENIZER, format="parquet")
    with pytest.raises(ValueError, match="has no split 'validation'"):
        PackedDataset(tmp_path / "a", length=8, split="validation")
    with pytest.raises(ValueError, match="length must be from 1 to"):
        PackedDataset(tmp_path / "a", length=10**9)
    with pytest.raises(ValueError, match="load_dataset"):
        PackedDataset(tmp_path / "b", length=8)
    (tmp_path / "a/train/000000.bin").write_bytes(b"")
    with pytest.raises(ValueError, match="has 0 bytes"):
        PackedDataset(tmp_path / "a", length=8)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["llama", "qwen3", "gemma3_text", "gpt2", "gpt_neox"])
@pytest.mark.parametrize("workers", [0, 1])
def test_a_plain_loop_keeps_documents_apart(source, tmp_path, family, workers):
    shard(source, tmp_path, tokenizer=TOKENIZER, workers=1)
    dataset = PackedDataset(tmp_path, length=128, position_ids=True)
    set_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    sizes |= {"num_attention_heads": 2, "num_key_value_heads": 2, "vocab_size": len(TOKENIZER)}
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(family, **sizes)).eval()
    assert model.config.use_cache
    batch = next(iter(torch.utils.data.DataLoader(dataset, batch_size=3, num_workers=workers)))
    output = model(**{name: value.to("cpu") for name, value in batch.items()})
    start = int((batch["position_ids"][0] == 0).nonzero()[-1])
    assert start > 0
    alone = model(batch["input_ids"][:1, start:]).logits
    torch.testing.assert_close(output.logits[:1, start:], alone)


@pytest.mark.slow
def test_a_model_trains_on_it_and_keeps_documents_apart(source, tmp_path):
    shard(source, tmp_path / "out", tokenizer=TOKENIZER, validation=0.1)
    train, validation = (
        PackedDataset(tmp_path / "out", length=128, split=split, position_ids=True)
        for split in ("train", "validation")
    )
    set_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = LlamaConfig(vocab_size=len(TOKENIZER), num_hidden_layers=1, use_cache=False, **sizes)
    model = LlamaForCausalLM(config)
    settings = {"use_cpu": True, "report_to": "none", "save_strategy": "no", "learning_rate": 0.03}
    trainer = Trainer(
        model,
        TrainingArguments(str(tmp_path / "run"), max_steps=12, **settings),
        data_collator=default_data_collator,
        train_dataset=train,
        eval_dataset=validation,
    )
    before = trainer.evaluate()["eval_loss"]
    trainer.train()
    assert trainer.evaluate()["eval_loss"] < 0.7 * before

    batch = default_data_collator([train[0]])
    start = int((batch["position_ids"][0] == 0).nonzero()[-1])
    assert start > 0
    alone = model(batch["input_ids"][:, start:]).logits
    torch.testing.assert_close(model(**batch).logits[:, start:], alone)
