"""What release 0.1 promised: its names, its orders, and what users stored with it."""

import json
import pickle
import shutil

import pytest

from support import released
from support.cached_items import spelled_out
from support.released import FIXTURES

ORDERS = json.loads((FIXTURES / "orders.json").read_text())
SIGNATURES = json.loads((FIXTURES / "signatures.json").read_text())

pytestmark = pytest.mark.filterwarnings("ignore:.*shuffle_window")


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    return released.sources(tmp_path_factory.mktemp("released"))


@pytest.mark.parametrize("name", ORDERS)
def test_orders_and_states_are_those_of_the_release(sources, name):
    assert released.order_of(sources[name]) == ORDERS[name]


def test_every_public_name_takes_what_it_took():
    today = released.signatures()
    for name, before in SIGNATURES.items():
        assert [each for each in today[name] if each in before] == before, name
        for added in set(today[name]) - set(before):
            assert added.startswith("keyword-only") and "=" in added, name


def test_a_cache_file_of_the_release_is_replayed_and_not_rebuilt(tmp_path):
    path = shutil.copy(FIXTURES / "loader.cache", tmp_path)
    replayed = list(released.cached(path, lambda batch: pytest.fail("it was rebuilt")))
    assert spelled_out(replayed) == spelled_out(list(released.cached(tmp_path / "new", dict)))


def test_pickled_batches_and_specs_of_the_release_open():
    *values, error = pickle.loads((FIXTURES / "values.pickle").read_bytes())
    *expected, expected_error = released.pickled()
    assert spelled_out(values) == spelled_out(expected)
    assert repr(error) == repr(expected_error)
