"""Threads share one scratch workspace and one table of declared fields."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.model.examples import FEATURES, mixed_examples, mixed_rows, trained


@pytest.fixture
def frequent_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


@pytest.mark.usefixtures("frequent_switches")
def test_threads_that_predict_at_once_get_their_own_answers(mode):
    model = trained(mixed_examples(seed=0), mode=mode, features=FEATURES)
    # New field names make the table of declared fields be rebuilt meanwhile.
    rows = [row | {f"new {n}": n} for n, row in enumerate(mixed_rows(seed=1, size=300))]
    with ThreadPoolExecutor(6) as threads:
        answers = list(threads.map(model.predict_proba_one, rows))
    assert answers == model.predict_proba_many(rows)
