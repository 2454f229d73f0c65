"""Convert GPT-2's tokenizer. The ids are kept, but greedy matching cuts words unlike BPE.

python conversion/gpt2.py OUT
"""

import argparse

from transformers import AutoTokenizer

from hf_trie_tokenizer import convert

MODEL = "openai-community/gpt2"
TEXTS = ["The harbour froze.", "Tokenization, unstructured", "  naïve 🥝\r\n\t中文"]

parser = argparse.ArgumentParser(description=f"Convert and verify {MODEL}.")
parser.add_argument("out", help="the folder to save to")
out = parser.parse_args().out

# If you pass your own text as the sample, the report says how much the two tokenizers differ on it.
# Expect a warning: the result is for training a new model, and does not suit GPT-2's weights.
tokenizer = convert(MODEL, sample=TEXTS)
print(tokenizer.report)
tokenizer.save(out)

# The two may cut a text differently, but each can decode the other's ids, since every id is kept.
stock = AutoTokenizer.from_pretrained(MODEL)
assert len(tokenizer) == len(stock)
for text in TEXTS:
    assert stock.decode(tokenizer.tokenize(text)) == text
    assert tokenizer.detokenize(stock.encode(text)) == text
print("Verified: each tokenizer decodes the other's ids to the exact text.")
