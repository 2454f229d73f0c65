"""Convert BERT's tokenizer. WordPiece is already greedy, so the result suits the trained weights.

python conversion/bert.py OUT
"""

import argparse

from transformers import AutoTokenizer

from hf_trie_tokenizer import convert

MODEL = "google-bert/bert-base-uncased"
TEXTS = ["Unaffable naïveté, isn't it?", "北京 has no 🥝 in its vocabulary.", "x" * 101]

parser = argparse.ArgumentParser(description=f"Convert and verify {MODEL}.")
parser.add_argument("out", help="the folder to save to")
out = parser.parse_args().out

# The conversion keeps the normalizer, the splitting into words, the special tokens, and the
# templates for one text and for a pair.
tokenizer = convert(MODEL, sample=TEXTS)
print(tokenizer.report)
tokenizer.save(out)

# Verify what a model would be given: ids, token types and masks, for texts and for pairs.
ours, stock = AutoTokenizer.from_pretrained(out), AutoTokenizer.from_pretrained(MODEL)
for texts in [(TEXTS,), (TEXTS, TEXTS[::-1])]:
    assert dict(ours(*texts, padding=True)) == dict(stock(*texts, padding=True))
for ids in stock(TEXTS)["input_ids"]:
    assert ours.decode(ids) == stock.decode(ids)
print("Verified: the same model inputs and decoded text as the stock tokenizer.")
