"""Real CUDA, through the real nvcc, on the emulator."""

import functools
import re
from pathlib import Path

import pytest

from verification.core.candidate import Candidate
from verification.tasks.wcc import device
from verification.tasks.wcc.builder import CudaBuilder
from verification.tasks.wcc.case import Case, Schedule
from verification.tasks.wcc.graph import Graph

pytestmark = pytest.mark.slow

DATA = Path(__file__).with_name("data")
FEATURES = re.findall(r"^static void (\w+)\(\)", (DATA / "features.cu").read_text(), re.MULTILINE)
FAULTS = [
    (int(found[1]), found[2], found[3], number)
    for number, line in enumerate((DATA / "faults.cu").read_text().splitlines(), 1)
    if (found := re.search(r"// (\d+) (\w+): (.*)", line))
]


@pytest.fixture(scope="module")
def run(compile_cache):
    builder = CudaBuilder(compile_cache, 600)

    @functools.cache
    def compiled(name):
        return builder.compile(Candidate.of(name, (DATA / name).read_text()), None)

    def run_one(name, scenario, schedule=Schedule.LOCKSTEP, **how):
        case = Case(Graph.from_edges(scenario, []), "", "", schedule, budget=30_000_000, **how)
        (ran,) = builder.on_emulator(compiled(name)).run([case])
        return ran

    return run_one


@pytest.mark.parametrize("schedule", Schedule)
@pytest.mark.parametrize("feature", FEATURES)
def test_the_device_agrees_with_host_code(run, feature, schedule):
    result = run("features.cu", FEATURES.index(feature) + 1, schedule).result
    assert not isinstance(result, device.Fault), result
    assert result[0] == 0


@pytest.mark.parametrize("schedule", Schedule)
@pytest.mark.parametrize(("scenario", "kind", "words", "line"), FAULTS)
def test_a_fault_is_named_with_its_line(run, scenario, kind, words, line, schedule):
    fault = run("faults.cu", scenario, schedule).result
    assert (fault.kind, fault.place) == (kind, ("faults.cu", line)), fault
    assert words in fault.message


def test_faults_of_host_code_that_have_no_line(run, monkeypatch):
    assert "beside the host's labels" in run("faults.cu", 23).result.message
    assert "exited with code 0 before the call returned" in run("faults.cu", 24).result.message
    monkeypatch.setattr(device, "HOST_SECONDS", 1)
    assert run("faults.cu", 25).result.kind == "host_time"


def test_the_schedule_decides_a_race_and_the_seed_replays_it(run):
    def count(schedule, seed):
        return int(run("schedules.cu", 1, schedule, seed=seed).result[0])

    assert count(Schedule.ONE_BY_ONE, 1) == 256
    assert count(Schedule.LOCKSTEP, 1) <= 8  # A warp's lanes all read before any writes.
    counts = [count(Schedule.RANDOM, seed) for seed in range(6)]
    assert len(set(counts)) > 1
    assert [count(Schedule.RANDOM, seed) for seed in range(6)] == counts


def test_it_counts_sectors_atomics_and_idle_lanes(run):
    dense, strided, partial = (run("schedules.cu", n, counts=True).counters for n in (2, 3, 4))
    assert [each["memory_sectors"] for each in (dense, strided, partial)] == [8, 64, 2]
    assert [each["atomics"] for each in (dense, strided, partial)] == [64, 64, 16]
    assert dense["thread_instructions"] == 32 * dense["warp_instructions"]
    assert partial["thread_instructions"] < 32 * partial["warp_instructions"]
    assert strided["modelled_cost"] >= dense["modelled_cost"] > 0


def test_a_missing_synchronization_shows_but_a_host_may_poll(run, monkeypatch):
    monkeypatch.setattr(device, "HOST_SECONDS", 1)
    assert run("schedules.cu", 5).result[0] == 0
    assert run("schedules.cu", 6).result[0] == 7
