"""Reads documents from text, JSON, CSV, Parquet and Arrow files. See docs/corpora.md."""

from .corpus import Corpus

__all__ = ["Corpus"]
