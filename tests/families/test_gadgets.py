import math

import numpy as np
import pytest
from oracles import brute_force

from fgbench import InputError, generate, infer


@pytest.mark.parametrize(("family", "on", "states"), [("one-of-n", 1 / 4, 8), ("zero-of-n", 0, 2)])
def test_hard_gadgets_and_their_soft_limits(family, on, states):
    log_z, marginal = brute_force(generate(family, n=4))
    assert log_z == pytest.approx(math.log(states))
    assert [marginal(i)[1] for i in range(4)] == pytest.approx([on] * 4)
    soft = generate(family, n=4, strength=200)
    assert soft.structure.is_binary_pairwise
    assert infer(soft).log_z == pytest.approx(log_z, abs=1e-10)
    assert infer(soft).marginals[0][1] == pytest.approx(on, abs=1e-10)


@pytest.mark.parametrize(
    ("size", "bit_degree", "check_degree"), [(100, 3, 6), (8, 3, 6), (5, 4, 5)]
)
def test_ldpc_codes_are_regular(size, bit_degree, check_degree):
    model = generate("ldpc", size=size, bit_degree=bit_degree, check_degree=check_degree)
    checks = [scope for scope, _ in model.factors[size:]]
    assert np.bincount(np.ravel(checks)).tolist() == [bit_degree] * size
    for state, weight in np.ndenumerate(model.factors[-1].table):
        assert weight == (sum(state) % 2 == 0)


def test_bp_decodes_below_the_threshold_and_not_above():
    def wrong_bits(noise):
        model = generate("ldpc", size=2000, noise=noise)
        flipped = np.mean([table[1] > table[0] for _, table in model.factors[:2000]])
        assert flipped == pytest.approx(noise, abs=0.02)
        return sum(p[1] > 0.5 for p in infer(model, "bp", max_iterations=100).marginals)

    assert wrong_bits(0.06) == 0  # the threshold of the (3, 6) ensemble is 0.084
    assert wrong_bits(0.12) > 50
    with pytest.raises(InputError, match="must divide"):
        generate("ldpc", size=7)
