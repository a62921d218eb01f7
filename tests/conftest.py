import os
from pathlib import Path

import pytest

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
