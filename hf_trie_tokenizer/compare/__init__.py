"""Side-by-side comparison with other tokenization algorithms. docs/compare.md describes it."""

from .comparisons import CorpusComparison, TextComparison
from .corpus import compare_corpus
from .text import compare_text

__all__ = ["CorpusComparison", "TextComparison", "compare_corpus", "compare_text"]
