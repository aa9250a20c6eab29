"""A worker whose GPU answers NVML, but which CUDA cannot open."""

import pytest

from storage.records import JobState
from tests.backend.telemetry.fake import build_fake_nvml
from tests.helpers import eventually, running_worker, submit
from tests.verification.tasks.wcc.sources import HONEST
from verification.core.candidate import Candidate


@pytest.mark.slow
def test_a_job_that_needs_the_gpu_fails_before_any_candidate_is_judged(store, warm_home, tmp_path):
    driver = build_fake_nvml(tmp_path).parent
    with running_worker(LD_LIBRARY_PATH=str(driver), CUDA_VISIBLE_DEVICES="0"):
        job = submit(store, "evaluate", "wcc", {"device": "gpu"}, Candidate.of("a.cu", HONEST))
        eventually(lambda: not store.jobs.get(job.id).state.active, 300)
    ended = store.jobs.get(job.id)
    assert ended.state is JobState.FAILED
    assert "known-good CUDA kernel fails on the Fake H100, in opening the GPU" in ended.message
    assert store.results.of_job(job.id) == []
