"""What language models, training and profilers leave in the store."""

from dataclasses import replace

from storage.records import NewSample, SampleTexts, Step
from tests.storage.test_store import CANDIDATE, record, running_job

AWKWARD = "a\0b\ud800"


def test_a_sample_keeps_its_texts_whatever_they_hold(store):
    job, texts = running_job(store), SampleTexts(AWKWARD, AWKWARD, "", None)
    new = NewSample(1, 1, None, AWKWARD, 0.5, 3, None, 1.0, "digest", None)
    sample, number = store.samples.add(job, new, texts), record(store, job, 5)
    store.samples.give_feedback(job, sample.id, AWKWARD)
    assert [each.feedback for each in store.samples.of_job(job.id)] == ["a?b?"]
    assert store.samples.texts(sample.id) == texts
    assert store.samples.candidate_ids(job.id) == {"digest": number}


def test_a_run_that_is_taken_over_forgets_its_unsaved_steps(store):
    first, second = running_job(store), running_job(store)
    run = store.runs.take_over(first, "mine", None)
    for number in (1, 2, 2):
        store.runs.add_step(first, run, Step(first.id, "grpo", number, {}), [{"text": AWKWARD}])
    assert store.runs.take_over(second, "mine", 1) == run
    assert [each.number for each in store.runs.steps(run)] == [1]
    assert store.runs.completions(run, "grpo", 1) == [{"text": AWKWARD}]
    assert [each.job_id for each in store.runs.newest(9)] == [second.id]


def test_a_profile_is_found_by_its_code(store):
    job = running_job(store)
    store.profiles.record(job, record(store, job, 5), {"kernels": []})
    assert store.profiles.newest("vliw", "digest") == {"kernels": []}
    assert store.profiles.newest("wcc", "digest") is None


def test_code_that_is_overturned_is_ranked_under_none_of_its_numbers(store):
    job, other = running_job(store), replace(CANDIDATE, digest="other")
    first, _, kept = record(store, job, 1), record(store, job, 2), record(store, job, 3, other)
    wrong = {"task": "vliw", "variant": "a", "status": "incorrect", "reward": 0, "replayed": False}
    store.results.record(
        job, CANDIDATE, wrong, objective=None, job_seconds=0, files={}, overturns=first
    )
    assert [each.candidate_id for each in store.results.fastest("vliw", "a", 9)] == [kept]
    assert store.results.best_of_job(job.id).candidate_id == kept


def test_the_best_of_each_variant_and_the_revision(store):
    job, revisions = running_job(store), [store.results.revision()]
    for variant, objective in (("a on x", 5), ("a on x", 3), ("b on x", None), ("a on y", 1)):
        record(store, job, objective, variant=variant)
        revisions.append(store.results.revision())
    assert set(store.results.best_by_variant("vliw", " on x")) == {
        (True, 3, True),
        (False, None, True),
    }
    assert len(set(revisions)) == 5
    assert [each[2] for each in store.results.series_of_job(job.id, 1, 2)] == [3, None]
    assert [each[2] for each in store.results.series("vliw", "a on x", 0, 9)] == [5, 3]
    assert store.results.searched_by_file("vliw", "a on x", None) == {}
    assert len(store.results.newest_built(9, tasks=["vliw"], also=None)) == 4
