"""fgbench's speed beside its peers. `python -m benchmarks --help` tells how to run it."""
