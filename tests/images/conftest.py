import pytest


@pytest.fixture(params=["native", "pillow"])
def either_decoder(request, monkeypatch):
    monkeypatch.setenv("BATCHMILL_IMAGES", request.param)
    return request.param
