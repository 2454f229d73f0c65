"""Tokenizes a corpus into shards, and serves training samples from them. See docs/shards.md."""

from .dataset import PackedDataset
from .verification import verify
from .writing.sharding import shard

__all__ = ["PackedDataset", "shard", "verify"]
