"""RWKV World: its tokenizer is a greedy trie too, so the result is a drop-in.

pip install pyrwkv-tokenizer
python conversion/rwkv_world.py OUT
"""

import argparse

from pyrwkv_tokenizer import RWKVTokenizer  # type: ignore[import-untyped]

from hf_trie_tokenizer import convert

TEXTS = ["The harbour froze.", "def f():\n\treturn 1", "明天早上 🥝\xa0naïve"]

parser = argparse.ArgumentParser(description="Convert and verify RWKV World's vocabulary.")
parser.add_argument("out", help="the folder to save to")
out = parser.parse_args().out

# That package ships rwkv_vocab_v20230424.txt. Its Python literals are parsed, never evaluated.
source = RWKVTokenizer()
tokenizer = convert(source.vocab_filepath)
print(tokenizer.report)
tokenizer.save(out)

# The file has no id 0, with which the models end a text.
assert tokenizer.id(tokenizer.config.eos or "") == 0
for text in TEXTS:
    assert tokenizer.tokenize(text) == source.encode(text)
    assert tokenizer.detokenize(tokenizer.tokenize(text)) == text
print("Verified: the same ids as pyrwkv-tokenizer, and the exact text back.")
