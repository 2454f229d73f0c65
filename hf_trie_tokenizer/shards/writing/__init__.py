"""Making shards. `sharding.py` has the steps."""
