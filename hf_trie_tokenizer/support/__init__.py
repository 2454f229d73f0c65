"""Holds general helpers that know nothing of tokenizers."""
