"""The fuzz targets still run. `python fuzz/run.py TARGET` does the real search."""

import importlib
import random

import pytest

from fuzz import target_names
from fuzz._mutation import Mutator


@pytest.mark.parametrize("name", target_names())
def test_the_seeds_and_some_mutations_pass(name):
    target = importlib.import_module(f"fuzz.{name}")
    seeds, rng = target.seeds(), random.Random(0)
    mutator = Mutator(seeds)
    for seed in seeds:
        target.check(seed)
    for seed in rng.choices(seeds, k=30):
        target.check(mutator.by_structure(seed, rng) or mutator.by_bytes(seed, rng))
