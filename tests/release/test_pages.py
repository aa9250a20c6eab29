"""Each of the release's page addresses opens on its store, and shows what the address names."""

import pytest

from tests.pages import open_page, text_of
from tests.release.released import DATA, answer

pytestmark = pytest.mark.slow

# What only that address shows. `data/jobs.json` says what each job is.
ADDRESSES = {
    "/": "14,425 cost units",
    "/?job=5": "97 cycles",
    "/live?task=wcc": "baseline.cu",
    "/live?task=operator": "gemm_bias_relu",
    "/live?job=6&sample=3": "A loop will do.",
    "/live?candidate=22": "Candidate 22",
    "/live?evaluation=25": "Triton's interpreter",
    "/pac?task=wcc": "Job 16",
    "/pac?evaluation=13": "the ends of edge (2, 3) have different labels",
    "/pac?candidate=6": "Candidate 6",
    "/training?task=vliw&run=vliw-plan&run=script-29": "Trainable: 2,048",
    "/models?job=30": "llama-server -m /tmp/kernelforge-release/home/models/facts/",
    "/telemetry?host=gpu-box&candidate=22": "Fake H100",
    "/telemetry?candidate=22": "imported from ncu.csv",
    "/explorer?job=19": "sum.cu for sm_80",
    "/explorer?job=19&beside=21": "union_find.cu for sm_90",
    "/inspector?candidate=1&beside=8": "the critical path needs the most",
    "/replay?job=5": "97 cycles, a speedup of 9.26×",
    "/replay?job=32": "2,914 cycles",
    "/replay?recording=a-caught-race": "A recording of evaluate wcc",
    "/replay?recording=a-training-run": "A recording of train vliw",
    "/jobs?job=7": "Job 7: dataset vliw",
}


def visit(address):
    app = open_page(address)
    assert [each.value for each in app.error] == []
    return text_of(app)


@pytest.mark.parametrize("address", ADDRESSES)
def test_an_address_shows_what_it_names(address):
    assert ADDRESSES[address] in visit(address)


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("correct-wcc", "14,425"),
        ("training", "A recording of train vliw"),
        ("without-code", "316 cycles"),
    ],
)
def test_a_recording_is_replayed(name, shown):
    job = answer("jobs", "import", DATA / f"recordings/{name}.forge")["job"]
    assert shown in visit(f"/replay?job={job}")


def test_the_environment_makes_the_pages_read_only(monkeypatch):
    assert "Read-only" not in visit("/")
    monkeypatch.setenv("KERNELFORGE_PASSWORD", "open-sesame")
    assert "password" in visit("/")
    monkeypatch.delenv("KERNELFORGE_PASSWORD")
    monkeypatch.setenv("KERNELFORGE_READ_ONLY", "1")
    assert "Read-only" in visit("/")
