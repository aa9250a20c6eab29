"""Real CUDA, through the real nvcc, on the emulator."""

import functools
import re
from pathlib import Path

import pytest

from verification.core.candidate import Candidate
from verification.cuda.cache import CompileCache
from verification.cuda.call import UNWRITTEN, Call, Fault, Output, Schedule
from verification.cuda.compile import compile_cuda
from verification.emulator.runner import Emulator

pytestmark = pytest.mark.slow

DATA = Path(__file__).with_name("data")
FEATURES = re.findall(r"^FEATURE\((\w+)\)", (DATA / "features.cu").read_text(), re.MULTILINE)
HOST_ARRAY = [Output("scores", 16)]


def comments(name, pattern):
    """With the number of its line, each comment that ends a line of code."""
    lines = enumerate((DATA / name).read_text().splitlines(), 1)
    found = ((number, re.search(rf"\S +// {pattern}", line)) for number, line in lines)
    return [(number, *match.groups()) for number, match in found if match]


@pytest.fixture(scope="module")
def run(compile_cache):
    cache = CompileCache(compile_cache)

    @functools.cache
    def compiled(name):
        return compile_cuda(Candidate.of(name, (DATA / name).read_text()), 90, 600, cache)

    def run_calls(name, *calls):
        observers = [DATA / "recorder.cpp"] if name == "observed.cu" else []
        return list(Emulator(compiled(name), cache, observers).run(calls))

    return run_calls


@pytest.mark.parametrize("schedule", Schedule)
def test_the_device_agrees_with_host_code(run, schedule):
    results = run("features.cu", *(Call(name, schedule=schedule) for name in FEATURES))
    first_wrong_lines = [each if isinstance(each, Fault) else each.returned for each in results]
    assert len(FEATURES) == 10
    assert dict(zip(FEATURES, first_wrong_lines, strict=True)) == dict.fromkeys(FEATURES, 0)


@pytest.mark.parametrize(
    ("line", "function", "kind", "words"), comments("faults.cu", r"(\w+) (\w+): (.*)")
)
def test_a_fault_is_named_with_its_line(run, line, function, kind, words):
    on_host = "HOST(" in (DATA / "faults.cu").read_text().splitlines()[line - 1]
    schedules = [Schedule.LOCKSTEP] if on_host else Schedule
    calls = (Call(function, HOST_ARRAY, each, instruction_budget=10_000_000) for each in schedules)
    for fault in run("faults.cu", *calls):
        assert (fault.kind, fault.place) == (kind, ("faults.cu", line)), fault
        assert words in fault.message


def test_faults_that_have_no_line_leave_the_later_calls_alone(run):
    names = "past_the_output", "exits", "never_returns", "absent", "sound"
    *faults, last = run("faults.cu", *(Call(name, HOST_ARRAY, host_seconds=1) for name in names))
    assert [each.kind for each in faults] == ["memory", "exit", "host_time", "load"]
    assert "beside the host's scores array" in faults[0].message
    assert "exited with code 0 before the call returned" in faults[1].message
    assert list(memoryview(last.outputs["scores"]).cast("i")) == [1] + [UNWRITTEN] * 15


def test_a_call_has_a_fresh_process_unless_it_comes_after_another(run):
    arguments = [bytes([1, 2, 3]), 3, Output("total", 1)]
    alone = Call("add_to_total", arguments)
    results = run("observed.cu", alone, Call("add_to_total", arguments, after=alone), alone)
    assert [each.returned for each in results] == [-6, -12, -6]
    assert results[1].outputs == {"total": (12).to_bytes(4, "little")}


def test_the_schedule_decides_a_race_and_the_seed_replays_it_whoever_observes(run):
    def counts(schedule, **observers):
        calls = (Call("racy_count", (), schedule, seed, observers=observers) for seed in range(6))
        return [each.returned for each in run("observed.cu", *calls)]

    assert set(counts(Schedule.ONE_BY_ONE)) == {256}
    assert max(counts(Schedule.LOCKSTEP)) <= 8  # A warp's lanes all read before any writes.
    at_random = counts(Schedule.RANDOM)
    assert len(set(at_random)) > 1
    assert counts(Schedule.RANDOM, Recorder="1000", Counters="") == at_random


def test_it_counts_sectors_atomics_and_idle_lanes(run):
    shapes = (1, 32), (8, 32), (1, 8)
    calls = (Call("strided_atomics", shape, observers={"Counters": ""}) for shape in shapes)
    dense, strided, partial = (each.counters for each in run("observed.cu", *calls))
    assert [each["memory_sectors"] for each in (dense, strided, partial)] == [8, 64, 2]
    assert [each["atomics"] for each in (dense, strided, partial)] == [64, 64, 16]
    assert dense["thread_instructions"] == 32 * dense["warp_instructions"]
    assert partial["thread_instructions"] < 32 * partial["warp_instructions"]
    assert strided["modelled_cost"] >= dense["modelled_cost"] > 0


def test_observers_are_told_each_ordering_scope_and_fence(run):
    (result,) = run("observed.cu", Call("every_ordering", observers={"Recorder": "1000"}))
    seen = [each for each in result.reports if "seen" in each]
    assert [(each["line"], each["seen"]) for each in seen] == comments("observed.cu", "(.*)")
    assert "fence.proxy.async" in [each["opcode"] for each in seen]


def test_an_observer_sees_only_what_it_was_attached_to_and_asked_for(run):
    attached = {"Recorder": "3"}, {}, {"Absent": ""}
    calls = (Call("racy_count", observers=each) for each in attached)
    three, none, unknown = run("observed.cu", *calls)
    assert [sum("seen" in each for each in result.reports) for result in (three, none)] == [3, 0]
    assert (unknown.kind, unknown.message) == ("unsupported", "there is no observer Absent")


def test_a_missing_synchronization_shows_but_a_host_may_poll(run):
    calls = (Call("read_without_waiting", [polls], host_seconds=1) for polls in (0, 1))
    assert [each.returned for each in run("observed.cu", *calls)] == [0, 7]
