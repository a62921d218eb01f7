import os
from pathlib import Path

import pytest

from support.building import build_distributions

CORPUS = Path(os.environ.get("BATCHMILL_CORPUS", Path(__file__).parents[2] / "shared" / "corpus"))


@pytest.fixture(scope="session", autouse=True)
def private_index_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BATCHMILL_CACHE", str(tmp_path_factory.mktemp("index-cache")))
        yield


@pytest.fixture(scope="session")
def corpus():
    """Public files from many writers, which are not ours to keep in the repository."""
    if not CORPUS.is_dir():
        pytest.skip("no corpus of outside files; set BATCHMILL_CORPUS")
    return CORPUS


@pytest.fixture(scope="session")
def distributions(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    build_distributions(folder)
    return folder


@pytest.fixture(scope="session")
def sdist(distributions):
    return next(distributions.glob("batchmill-*.tar.gz"))


@pytest.fixture(scope="session")
def wheel(distributions):
    """The path of a wheel of the checkout as it is now, built once."""
    return next(distributions.glob("batchmill-*.whl"))
