"""Reading documents from text, JSON, CSV and Parquet files. See docs/corpora.md."""

from .corpus import Corpus

__all__ = ["Corpus"]
