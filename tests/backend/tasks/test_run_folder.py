"""How a KernelBench run is paired with its problems, and written back."""

import json

import pytest

from backend.catalog import open_task
from backend.tasks.operators.run_folder import kernelbench_results, pairs_of
from verification.core.errors import InputError


def folder_with(folder, *names):
    folder.mkdir()
    for name in names:
        (folder / name).touch()
    return [folder / name for name in names]


def generated(level, problem, sample):
    return f"level_{level}_problem_{problem}_sample_{sample}_kernel.py"


def test_samples_go_by_level_and_number_and_what_was_not_evaluated_is_null(tmp_path):
    problems = folder_with(tmp_path / "level2", "1_Mish.py", "19_ReLU.py")
    names = generated(1, 19, 0), generated(2, 1, 10), generated(2, 1, 2), "notes.py"
    folder_with(tmp_path / "run", *names)
    pairs = pairs_of(problems, tmp_path / "run")
    assert [(x.problem_id, x.sample, bool(x.candidate)) for x in pairs] == [
        ("1", 2, True),
        ("1", 10, True),
        ("19", 0, False),
    ]
    unjudged = open_task("softmax", {}).task.not_evaluated("no reason")
    written = json.loads(kernelbench_results(dict.fromkeys(pairs[:2], unjudged)))
    assert [(x["sample_id"], x["correctness"]) for x in written["1"]] == [(2, None), (10, None)]


@pytest.mark.parametrize(("name", "cause"), [("level3", "of level 3"), ("mine", "several levels")])
def test_a_run_of_another_level_is_refused(tmp_path, name, cause):
    folder_with(tmp_path / "run", generated(1, 1, 0), generated(2, 1, 0))
    with pytest.raises(InputError, match=cause):
        pairs_of(folder_with(tmp_path / name, "1_Mish.py"), tmp_path / "run")
