import pytest

from tests.backend.training.stand_in_hub import TOKEN, StandInHub


@pytest.fixture
def hub_server(monkeypatch):
    with StandInHub() as server:
        for name, value in {
            "ENDPOINT": server.url,
            "TOKEN": TOKEN,
            "HUB_DISABLE_TELEMETRY": "1",
        }.items():
            monkeypatch.setenv(f"HF_{name}", value)
        yield server
        server.shutdown()
