"""From a corpus to token shards, and from those to samples. docs/shards.md describes it."""

from .dataset import PackedDataset
from .verification import verify
from .writing.sharding import shard

__all__ = ["PackedDataset", "shard", "verify"]
