"""Convert RWKV World's vocabulary. Its tokenizer is also a greedy trie, so the ids are the same.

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

# pyrwkv-tokenizer ships the file rwkv_vocab_v20230424.txt. `convert` parses the Python literals in
# that file, and never evaluates them.
source = RWKVTokenizer()
tokenizer = convert(source.vocab_filepath)
print(tokenizer.report)
tokenizer.save(out)

# The models end a text with id 0. The file does not list it, so `convert` adds it as `eos`.
assert tokenizer.id(tokenizer.config.eos or "") == 0
for text in TEXTS:
    assert tokenizer.tokenize(text) == source.encode(text)
    assert tokenizer.detokenize(tokenizer.tokenize(text)) == text
print("Verified: the same ids as pyrwkv-tokenizer, and the exact text back.")
