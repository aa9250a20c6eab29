import pytest


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, monkeypatch):
    """Every test here that has a store runs against both."""
    return request.getfixturevalue("shared_store") if request.param == "postgresql" else None
