"""Uses a tokenizer as transformers' run_clm.py, run_mlm.py and run_ner.py do, on a small scale.

    python stock_script.py clm|mlm|ner TOKENIZER_FOLDER OUTPUT_FOLDER

Like those scripts, it never imports the package under test. It prints its results as JSON.
"""

import itertools
import json
import sys
from pathlib import Path

import datasets
import transformers as hf

TEXTS = ["Ada went to Paris", "the cat sat on the mat", "Bob left Rome on the train"] * 16
NAMES = {"Ada", "Bob", "Paris", "Rome"}
SIZES = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1}
SIZES |= {"num_attention_heads": 2}


def in_blocks(tokenizer, **options):
    length = min(tokenizer.model_max_length, 1024)

    def regroup(batch):
        joined = {name: list(itertools.chain(*rows)) for name, rows in batch.items()}
        starts = range(0, len(joined["input_ids"]) - length + 1, length)
        return {name: [row[at : at + length] for at in starts] for name, row in joined.items()}

    rows = datasets.Dataset.from_dict({"text": TEXTS})
    rows = rows.map(lambda b: tokenizer(b["text"], **options), batched=True, remove_columns="text")
    return rows.map(regroup, batched=True)


def clm(tokenizer):
    rows = in_blocks(tokenizer).map(lambda row: {"labels": row["input_ids"]})
    config = hf.LlamaConfig(**SIZES)
    chat = [{"role": "user", "content": "Ada went"}]

    def use(folder):
        generate = hf.pipeline("text-generation", folder)
        return generate, generate(chat, max_new_tokens=2)[0]["generated_text"][-1]["role"]

    return hf.AutoModelForCausalLM, config, rows, hf.default_data_collator, use


def mlm(tokenizer):
    rows = in_blocks(tokenizer, return_special_tokens_mask=True)
    collator = hf.DataCollatorForLanguageModeling(tokenizer, mlm_probability=0.3)

    def use(folder):
        fill = hf.pipeline("fill-mask", folder)
        text = f"the cat {tokenizer.mask_token} on the mat"
        return fill, fill(text, targets=[" sat"])[0]["sequence"]

    return hf.AutoModelForMaskedLM, hf.BertConfig(**SIZES), rows, collator, use


def ner(tokenizer):
    if not isinstance(tokenizer, hf.PreTrainedTokenizerFast):
        raise TypeError("This script needs a fast tokenizer.")

    def label(batch):
        encoded = tokenizer(batch["words"], truncation=True, is_split_into_words=True)
        encoded["labels"] = [
            [-100 if at is None else int(words[at] in NAMES) for at in encoded.word_ids(row)]
            for row, words in enumerate(batch["words"])
        ]
        return encoded

    rows = datasets.Dataset.from_dict({"words": [text.split() for text in TEXTS]})
    config = hf.BertConfig(id2label={0: "O", 1: "B-NAME"}, **SIZES)
    collator = hf.DataCollatorForTokenClassification(tokenizer)

    def use(folder):
        tag = hf.pipeline("token-classification", folder, aggregation_strategy="simple")
        return tag, [TEXTS[0][each["start"] : each["end"]] for each in tag(TEXTS[0])]

    return hf.AutoModelForTokenClassification, config, rows.map(label, batched=True), collator, use


def main(task, tokenizer_folder, out):
    tokenizer = hf.AutoTokenizer.from_pretrained(tokenizer_folder, use_fast=True)
    kind, config, rows, collator, use = {"clm": clm, "mlm": mlm, "ner": ner}[task](tokenizer)
    config.vocab_size = len(tokenizer)

    def train(name, checkpoint=None):
        hf.set_seed(0)
        arguments = hf.TrainingArguments(
            Path(out, name),
            **{"max_steps": 30, "save_steps": 15, "logging_steps": 5, "learning_rate": 1e-2},
            **{"use_cpu": True, "report_to": "none", "disable_tqdm": True},
        )
        model = kind.from_config(config)
        trainer = hf.Trainer(model, arguments, collator, rows, processing_class=tokenizer)
        trainer.train(resume_from_checkpoint=checkpoint)
        trainer.save_model()
        return [log["loss"] for log in trainer.state.log_history if "loss" in log]

    losses = train("whole")
    resumed = train("resumed", str(Path(out, "whole", "checkpoint-15")))
    pipeline, result = use(str(Path(out, "resumed")))
    print(json.dumps([type(pipeline.tokenizer).__name__, losses, resumed, result]))


if __name__ == "__main__":
    main(*sys.argv[1:])
