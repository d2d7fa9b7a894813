"""Evidence for the claims: `python -m benchmarks.validity` and `python -m benchmarks.speed`."""
