import os
import re
from pathlib import Path

import pytest

from support.building import build_distributions

CORPUS = Path(os.environ.get("BATCHMILL_CORPUS", Path(__file__).parents[2] / "shared" / "corpus"))


def pytest_addoption(parser):
    parser.addoption(
        "--skip-absent", action="store_true", help="skip what needs a package that is not installed"
    )


def pytest_make_parametrize_id(val, argname):
    """Encoded bytes may differ between processes, and parallel workers must agree on the ids."""
    return argname if isinstance(val, bytes) else None


def skip_if_absent(report, node):
    absent = report.failed and re.search(
        r"No module named '(?!batchmill)\w+'", str(report.longrepr)
    )
    if absent and node.config.getoption("skip_absent"):
        report.outcome, report.longrepr = "skipped", (str(node.path), 0, absent[0])
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return skip_if_absent((yield), collector)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return skip_if_absent((yield), item)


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
