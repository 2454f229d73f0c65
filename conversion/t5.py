"""Convert T5's tokenizer. Its ids are kept, but greedy matching cuts words unlike Unigram.

python conversion/t5.py OUT
"""

import argparse

from transformers import AutoTokenizer

from hf_trie_tokenizer import convert

MODEL = "google-t5/t5-small"
CODE = "if (a < b) {\n    return ﬁrst;\n}"

parser = argparse.ArgumentParser(description=f"Convert and verify {MODEL}.")
parser.add_argument("out", help="the folder to save to")
out = parser.parse_args().out

# Expect a warning: the result is for training a new model, and does not suit t5-small's weights.
tokenizer = convert(MODEL)
print(tokenizer.report)

# Every id stands for the same text as before. T5's files write a space as ▁, whereas the converted
# pieces hold a real space.
stock = AutoTokenizer.from_pretrained(MODEL)
for name, id_ in stock.get_vocab().items():
    assert tokenizer.piece(id_) == name.replace("▁", " ")

# Like T5's own tokenizer, the result normalizes text, and has no piece for <, { or a newline.
print("As T5 reads it:", repr(tokenizer.detokenize(tokenizer.tokenize(CODE))))

# `lossless=True` drops the normalizer, and appends the missing byte tokens after the highest id,
# which is that of <extra_id_0>.
lossless = convert(MODEL, lossless=True)
assert lossless.detokenize(lossless.tokenize(CODE)) == CODE
assert lossless.id("<extra_id_0>") == 32099
lossless.save(out)
print(f"Verified: every id is kept, and the lossless one, with {len(lossless):,} ids, is saved.")
