"""Microbenchmarks, run by `pytest benchmarks/micro`."""
