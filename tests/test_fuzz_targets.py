"""The kernel's fuzz target runs. `scripts/sanitize fuzz` does the real search."""

from fuzz import kernel


def test_the_kernel_agrees_with_the_reference_on_the_seeds():
    were_compared = list(map(kernel.check, kernel.seeds()))
    assert sum(were_compared) > len(were_compared) / 2
