"""batchmill beside its peers and its limits: see docs/benchmarks.md."""
