"""Random numbers inside kernels: SplitMix64, which needs no state but a seed and a counter."""

import numpy as np

from fgbench.compiled import helper


@helper
def random_bits(seed: int, counter: int) -> np.uint64:
    z = np.uint64(seed) + np.uint64(counter + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@helper
def uniform(seed: int, counter: int) -> float:
    """In [0, 1)."""
    return np.int64(random_bits(seed, counter) >> np.uint64(11)) * 2.0**-53
