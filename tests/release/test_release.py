"""What users stored with each release opens, whole."""

import json
import shutil

import pytest

from support import released
from support.cached_items import spelled_out
from support.released import FIXTURES, checksum, loader_over, rows_of

FIRST = json.loads((FIXTURES / "release-0.1" / "orders.json").read_text())
STATES = {
    path.parent.name: json.loads(path.read_text())
    for path in FIXTURES.glob("release-*/states.json")
}

pytestmark = pytest.mark.filterwarnings("ignore:.*shuffle_window")


@pytest.fixture(scope="module")
def loaders(tmp_path_factory):
    return released.loaders(tmp_path_factory.mktemp("released"))


def rest_of(state, data, options, world_size, batch_size):
    rows = []
    for rank in range(world_size):
        ranks = {"rank": rank, "world_size": world_size, "batch_size": batch_size}
        (loader := loader_over(data, **options | ranks)).load_state_dict(state)
        rows += rows_of(loader)
    return sorted(rows)


@pytest.mark.parametrize(("release", "name"), [(r, n) for r in sorted(STATES) for n in STATES[r]])
def test_the_epoch_of_a_state_ends_with_each_row_once(loaders, release, name):
    state, left = STATES[release][name].values()
    for ranks in [(2, 97)] if name == "weighted" else [(2, 97), (3, 50)]:
        assert checksum(rest_of(state, *loaders[name], *ranks)) == left


@pytest.mark.parametrize("name", FIRST)
def test_so_does_that_of_a_state_of_the_first_release(loaders, name):
    left = STATES["release-7c80f69"][name]["left"]
    assert checksum(rest_of(FIRST[name]["state"], *loaders[name], 3, 50)) == left


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("release-*/loader.cache")))
def test_a_cache_file_is_replayed_and_not_rebuilt(path, tmp_path):
    replayed = released.cached(shutil.copy(path, tmp_path), lambda _: pytest.fail("it was rebuilt"))
    assert spelled_out(list(replayed)) == spelled_out(list(released.cached(tmp_path / "new", dict)))
