"""Compares the trie with other tokenization algorithms, as docs/compare.md describes.

`compare_text`, in `text.py`, shows how each tokenizer splits one text. `compare_corpus`, in
`corpus.py`, samples a corpus (`sampling.py`), trains the tokenizers (`lineup.py`), measures them
(`measuring.py`) and can train a tiny model under each (`pretraining.py`). Both return the
dataclasses of `results.py`, which `terminal.py` and `page.py` render.

Throughout this package, a "rival" is a tokenizer of another algorithm, such as BPE or Unigram.
"""

from .comparisons import CorpusComparison, TextComparison
from .corpus import compare_corpus
from .text import compare_text

__all__ = ["CorpusComparison", "TextComparison", "compare_corpus", "compare_text"]
