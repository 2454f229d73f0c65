"""Writes shards. `sharding.py` has the steps of a run.

The inputs are divided into units, each of which is one task for a worker. The first pass tokenizes
each unit into a temporary token file for each split. The second pass cuts the token files, in
order, into shards, so the output does not depend on the workers.

All of this happens in a scratch folder within the output folder. A journal there records the
finished units and shards, so that an interrupted run can resume. At the end the results are
published, which means that they are renamed into the output folder.
"""
