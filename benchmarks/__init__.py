"""Evidence for calibrant's claims: `python -m benchmarks.validity`, `python -m benchmarks.speed`."""
