"""The bootstrap and permutation tests, on arrays."""
