import numpy as np
import pytest

from streamnb import NaiveBayes
from streamnb.model.format import container
from streamnb.model.spares import deep_copy, spares_like
from tests.support.generated import tickets


@pytest.mark.parametrize("mode", ["weighted", "adaptive", "robust"])
@pytest.mark.parametrize("more_rows", [1, 2000], ids=["they fit", "the tables have grown"])
def test_a_copy_into_spares_is_the_model_as_it_is_now(mode, more_rows):
    model = NaiveBayes(mode=mode)
    model.learn_many(*tickets(100))
    spares = spares_like(model._state.large_tables)
    made = list(spares)
    for array in spares:
        array.view(np.uint8).fill(0xFF)
    model.learn_many(*tickets(more_rows, seed=1))

    copy, expected = deep_copy(model._state, spares), container.encode(model._state.stored())
    model.learn_many(*tickets(10, seed=2))
    assert container.encode(copy.stored()) == expected
    arrays = [copy.tables[0].fields.slots, *(each.values.slots for each in copy.tables)]
    arrays += [copy.weights.table.cells] if copy.weights else []
    assert ({*map(id, arrays)} <= {*map(id, made)}) == (more_rows == 1)
