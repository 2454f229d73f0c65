"""Under Trainer, no document of a packed row sees another."""

import json

import numpy as np
import pytest
import torch
import transformers

from hf_trie_tokenizer.shards import PackedDataset, shard

from .helpers import small

SIZES = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1}
SIZES |= {"num_attention_heads": 2, "num_key_value_heads": 2}
COLLATORS = {
    "Trainer's": lambda tokenizer: None,
    "default": lambda tokenizer: transformers.default_data_collator,
    "multiple": lambda t: transformers.DataCollatorWithPadding(t, pad_to_multiple_of=7),
    "causal": lambda t: transformers.DataCollatorForLanguageModeling(t, mlm=False),
    "seq2seq": lambda t: transformers.DataCollatorForSeq2Seq(t, pad_to_multiple_of=7),
}


@pytest.mark.slow
@pytest.mark.parametrize("collator", COLLATORS)
@pytest.mark.parametrize("side", ["left", "right"])
def test_editing_one_document_moves_no_others_logits(collator, side, tmp_path):
    tokenizer = small(options={"padding_side": side})
    torch.manual_seed(0)
    model = transformers.LlamaForCausalLM(
        transformers.LlamaConfig(vocab_size=len(tokenizer), **SIZES)
    )
    arguments = transformers.TrainingArguments(tmp_path, use_cpu=True, report_to="none")

    def logits(name, first):
        lines = [json.dumps({"text": text}) for text in (first, "the cat sat", "oat on the mat")]
        (source := tmp_path / f"{name}.jsonl").write_text("\n".join(lines))
        shard(source, tmp_path / name, tokenizer=tokenizer)
        rows = PackedDataset(tmp_path / name, length=10, position_ids=True)
        trainer = transformers.Trainer(
            model, arguments, COLLATORS[collator](tokenizer), rows, processing_class=tokenizer
        )
        batch = next(iter(trainer.get_train_dataloader()))
        _, output = trainer.compute_loss(model, batch, return_outputs=True)
        return output.logits[batch["input_ids"] != tokenizer.pad_token_id]

    one, other = logits("one", "the cat"), logits("other", "oat mat")
    assert torch.equal(one[3:], other[3:])
    assert not torch.allclose(one[2], other[2])


def rows(*positions):
    return [
        {"input_ids": [5] * len(p), "labels": [5] * len(p), "position_ids": p} for p in positions
    ]


def test_packed_rows_of_one_length_need_no_padding_token():
    examples = [
        {name: np.array(row) for name, row in each.items()} for each in rows([0, 0], [0, 1])
    ]
    batch = small(pad=None).pad(examples)
    assert batch.keys() == {"input_ids", "labels", "position_ids"}
    assert batch["position_ids"].tolist() == [[0, 0], [0, 1]]


def test_padding_is_no_part_of_a_document_and_has_no_label():
    batch = small().pad(rows([0, 1, 0], [0]))
    assert batch["position_ids"] == [[0, 1, 0], [0, 0, 0]]
    assert (batch["labels"][1], batch.get("attention_mask")) == ([5, -100, -100], None)


def test_there_is_a_mask_on_request_or_where_no_row_is_packed():
    assert small().pad(rows([0, 0]), return_attention_mask=True)["attention_mask"] == [[1, 1]]
    assert small().pad(rows([0, 1], [0]))["attention_mask"] == [[1, 1], [1, 0]]
