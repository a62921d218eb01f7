import os
import pathlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import batchmill as bm
from benchmarks import bucket
from support.examples import frames
from support.numbered import write_numbered

NAMES = [
    *("a b+c", "é%20#", "x[1]", "x1", "{0,1}", "t@2", "_SUCCESS", ".hidden", "a.idx", "README.md"),
    *(
        "s-00000-of-00002",
        "s-00001-of-00002",
        "d/1",
        "d/e/2",
        "d/.git/3",
        "f/1",
        "p08",
        "p09",
        "p10",
    ),
]


def records(paths, **options):
    return bm.TFRecord(paths, raw=True, **options)[:]["record"].decode()


@pytest.fixture
def both(cloud, tmp_path):
    for name in NAMES:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(frames(name.encode()))
    cloud.put("d/", b"")  # As consoles mark a folder.
    return tmp_path, cloud.upload(tmp_path)


def test_a_url_names_what_the_same_path_names(both):
    patterns = [
        "",
        "d",
        "d/",
        "*",
        "**",
        "*/1",
        "**/2",
        "d/**",
        "s@2",
        "s-*",
        "p{08..10}",
        "p{10..08}",
    ]
    patterns += ["{d,f}/1", "{d,f}/*", "x[0-9]", "p0?", ".h*", *NAMES[:6]]
    for pattern in patterns:
        local, remote = (records(f"{at}/{pattern}") for at in both)
        assert remote == local, pattern
    assert records(f"{both[0]}/p{{10..08}}") == ["p10", "p09", "p08"]
    for pattern in ("absent", "absent/", "z*", "s@3", "p{09..11}", "d/z*/1", "{d,z}/*"):
        for at in both:
            with pytest.raises(FileNotFoundError):
                records(f"{at}/{pattern}")


def test_a_web_server_gives_what_is_named(cloud, both):
    url = cloud.on_the_web(both[0])
    named = [f"{url}/a%20b+c", f"{url}/s@2", f"{url}/p{{08..09}}"]
    assert records(named) == ["a b+c", *NAMES[10:12], "p08", "p09"]
    with pytest.raises(FileNotFoundError, match="cannot list"):
        records(f"{url}/p*")


def test_urls_that_differ_only_in_their_queries_stay_apart(cloud, tmp_path):
    url = cloud.on_the_web(write_numbered(tmp_path / "a", 3), "a")
    assert list(bm.Pools.from_files([f"{url}?id=1", f"{url}?id=2"])) == [url, f"{url}#2"]


def test_a_listing_of_several_pages_is_whole(cloud):
    names = [f"{n:04}" for n in range(1100)]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda name: cloud.put(name, name.encode()), names))
    for pattern in ("*", "{0000..1099}"):
        cloud.sent()
        source = bm.Records(cloud.url(pattern), bm.FixedSize(4))
        assert len(cloud.link.requests) < 9
    assert source[:]["record"].decode() == names


def test_keys_come_from_options_in_any_spelling_or_from_a_profile(cloud, both, monkeypatch):
    endpoint, url = os.environ["AWS_ENDPOINT_URL"], f"{both[1]}/p08"
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    with pytest.raises(PermissionError):
        records(url)
    folder = pathlib.Path.home() / ".aws"
    folder.mkdir()
    (folder / "credentials").write_text(
        f"[lab]\naws_access_key_id = {bucket.KEY}\naws_secret_access_key = {bucket.SECRET}\n"
    )
    keys = {"aws_access_key_id": bucket.KEY, "aws_secret_access_key": bucket.SECRET}
    for options in (
        {"key": bucket.KEY, "secret": bucket.SECRET, "client_kwargs": {"endpoint_url": endpoint}},
        {**keys, "aws_region": "us-east-1", "aws_endpoint_url": endpoint, "aws_allow_http": "true"},
        {"profile": "lab"},
    ):
        assert records(url, storage_options=options) == ["p08"]
    monkeypatch.setenv("AWS_PROFILE", "lab")
    assert records(url) == ["p08"]
    with pytest.raises(ValueError, match="storage_options.*colour"):
        records(url, storage_options={**keys, "colour": "red"})


@pytest.mark.parametrize(("scheme", "more"), [("gs", {}), ("az", {"account_name": "lab"})])
def test_the_other_services_clients_read_ranges_of_a_public_object(cloud, tmp_path, scheme, more):
    """Unsigned, their requests for an object are those of S3."""
    np.save(tmp_path / "a.npy", np.arange(9000))
    cloud.on_the_web(tmp_path)
    options = {"anon": True, "endpoint": os.environ["AWS_ENDPOINT_URL"], **more}
    source = bm.Arrays(f"{scheme}://{bucket.PUBLIC}/{cloud.folder}/a.npy", storage_options=options)
    assert source[[8999, 3]]["data"].tolist() == [8999, 3]
