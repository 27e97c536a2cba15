import pickle

import numpy as np
import pytest

from fgbench import InputError, Model, ModelBatch, NotApplicable, TooLarge


def test_tables_come_back_as_they_were_given():
    table = np.arange(6).reshape(3, 2) / 7
    model = Model([2, 3], [((1, 0), table), ((), 2.0), ([0], [1, 0])])
    assert model.cardinalities == (2, 3)
    assert [scope for scope, _ in model.factors] == [(1, 0), (), (0,)]
    np.testing.assert_array_equal(model.factors[0].table, table)
    np.testing.assert_array_equal(Model([2, 3], [((1, 0), table.ravel())]).factors[0][1], table)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).values, model.values)


def test_tables_cannot_be_changed_behind_the_models_back():
    table = np.ones(2)
    model = Model([2], [((0,), table)])
    table[0] = 5
    assert model.factors[0].table.tolist() == [1, 1]
    with pytest.raises(ValueError, match="read-only"):
        model.factors[0].table[0] = 5


@pytest.mark.parametrize(
    ("cardinalities", "factors", "cause"),
    [
        ([2], [((0,), [1, -1])], "factor 0 holds -1.0"),
        ([2], [((0,), [1, 1]), ((0,), [np.nan, 1])], "factor 1 holds nan"),
        ([2], [((0,), [np.inf, 1])], "factor 0 holds inf"),
        ([2], [((1,), [1, 1])], "names variable 1"),
        ([2], [((-1,), [1, 1])], "names variable -1"),
        ([2], [((0, 0), np.ones(4))], "variable 0 twice"),
        ([2, 3], [((0, 1), np.ones((3, 2)))], r"needs \(2, 3\)"),
        ([2, 0], [], "variable 1 has 0 states"),
        ([2.5], [], "integers"),
    ],
)
def test_bad_models_are_refused(cardinalities, factors, cause):
    with pytest.raises(InputError, match=cause):
        Model(cardinalities, factors)


def test_huge_tables_are_refused_before_they_are_made():
    with pytest.raises(TooLarge, match="table entries"):
        Model([2] * 2000, [(range(2000), 1.0)])
    with pytest.raises(TooLarge, match="states"):
        Model([10**12], [])


def test_weights_beyond_floats_are_never_clipped():
    model = Model([2], [((0,), [1000, -1000])], log=True)
    assert model.log_factors[0].table.tolist() == [1000, -1000]
    with pytest.raises(NotApplicable, match=r"exp\(1000\)"):
        _ = model.factors


def test_evidence_is_checked():
    model = Model([2, 3], [])
    assert model.given({1: 2}).evidence == {1: 2}
    assert model.evidence == {}
    with pytest.raises(InputError, match="variable 2"):
        model.given({2: 0})
    with pytest.raises(InputError, match="state 2"):
        model.given({0: 2})


def test_a_batch_needs_one_structure():
    first, second = (Model([2, 2], [(scope, np.ones(4))]) for scope in [(0, 1), (1, 0)])
    assert len(ModelBatch.stack([first, first])) == 2
    for other in (second, first.given({0: 1})):
        with pytest.raises(InputError, match="model 1 differs"):
            ModelBatch.stack([first, other])
