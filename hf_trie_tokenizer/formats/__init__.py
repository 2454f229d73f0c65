"""Reads a `Definition` from files and writes it to files. docs/formats.md describes the files.

In these modules, a "stock" class or file is one of the unmodified `transformers` and `tokenizers`
libraries, and the "stock name" of a piece is the key that tokenizer.json has for it.
"""
