import os
import time
from concurrent.futures import wait
from contextlib import closing

import pytest

from backend.runtime.executor import LocalExecutor


@pytest.fixture(scope="module")
def executor():
    with closing(LocalExecutor(quick=True)) as opened:
        yield opened


def test_calls_share_a_warm_process_and_errors_come_back(executor):
    assert executor.submit(os.getpid).result() == executor.submit(os.getpid).result() != os.getpid()
    assert isinstance(executor.submit(int, "x").exception(), ValueError)


def test_what_native_code_prints_stays_out_of_stdout(capfd):
    with closing(LocalExecutor(quick=True)) as fresh:
        fresh.submit(os.write, 1, b"chatter").result()
    printed = capfd.readouterr()
    assert (printed.out, printed.err) == ("", "chatter")


def test_cancel_ends_running_and_waiting_calls(executor):
    futures = [executor.submit(time.sleep, 600) for _ in range(3)]
    executor.cancel()
    assert all(future.exception(60) for future in futures)
    assert executor.submit(abs, -1).result() == 1


@pytest.mark.slow
@pytest.mark.parametrize("delay", [0.02, 0.05, 0.1])
def test_a_process_killed_while_it_answers_does_not_hang_the_pool(executor, delay):
    executor.submit(abs, 0).result()
    future = executor.submit(bytes, 2**28)
    time.sleep(delay)
    executor.cancel()
    assert wait([future], 60).done
    assert executor.submit(abs, -1).result(60) == 1
