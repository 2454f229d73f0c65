"""Integrates the tokenizer with Hugging Face's transformers library.

`tokenizer.py` defines `TrieTokenizer`, and is the place to start reading. Importing this package
alone does not import transformers.

In these modules, the "core" is the `Tokenizer` that a `TrieTokenizer` wraps, and the "stock class"
is transformers' own fast tokenizer. A "sample" is one text or one pair of texts. A "row" is the
tokens that the model gets for a sample, and a "column" is one key of a result, such as `input_ids`.
Truncation with overflow gives a sample several rows, which are called its "windows".
"""
