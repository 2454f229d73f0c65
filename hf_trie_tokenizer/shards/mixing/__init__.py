"""Holds the parts of `PackedDataset`, which read, interleave and shuffle its sources.

A source is one split of one folder of shards. An epoch is one pass over a source's tokens.
"""
