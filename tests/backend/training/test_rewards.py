"""From completions to rewards, and what is read off them."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

import kernelforge
from backend.catalog import open_task
from backend.tasks.vliw.plans import VliwPlans
from backend.training import scorer
from backend.training.actions import CodeAction, PlanAction
from backend.training.chat_data import chats_in
from backend.training.exploration import is_rising
from backend.training.options import AdminOptions, TrainOptions
from backend.training.recipe import recipe_for
from backend.training.scorer import Scorer
from backend.training.summary import describe_gain, warning_about
from storage.records import Step
from tests.helpers import LOOP
from tests.scripted_endpoint import fenced
from tests.verification.tasks.wcc.sources import HONEST
from verification.core.errors import InputError

SMALL = {"shape": "3,16,6"}
ROW = {
    "messages": [{"role": "user", "content": "Hi\u2028"}, {"role": "assistant", "content": "Hello"}]
}


@pytest.fixture
def threads():
    with ThreadPoolExecutor(1) as pool:
        yield pool


def test_code_gets_the_tasks_own_reward_and_a_copy_pays_for_it(threads):
    example = open_task("vliw", {}).prompter.format_examples[1]
    texts = [
        fenced(LOOP),
        fenced(f"# Mine.\n{example}"),
        fenced(example + "("),
        '{"vectorize": true}',
        "No.",
    ]
    scores = Scorer("vliw", SMALL, "code", threads).score(texts)
    own = kernelforge.evaluate("vliw", LOOP, **SMALL).reward
    assert [each.reward for each in scores] == [own, pytest.approx(0.12), 0, 0, 0]
    assert [each.reached for each in scores] == [4, 2, 0, 0, 0]
    assert "a plan, and code was asked for" in scores[3].message


@pytest.mark.slow
def test_in_wcc_a_copy_is_worse_than_any_other_fault(threads, warm_home):
    example = open_task("wcc", {}).prompter.format_examples[0]
    texts = [fenced(HONEST, "cuda"), fenced(example, "cuda"), "No."]
    scores = Scorer("wcc", {"epsilon": 0.2, "graph_size": 1000}, "code", threads).score(texts)
    assert [(each.reward, each.reached) for each in scores] == [(1, 3), (-1.05, 2), (-1, 0)]


@pytest.mark.parametrize("task", ["vliw", "wcc"])
def test_each_prompt_shows_two_examples_of_the_pool(task):
    kit = open_task(task, {})
    shown = [
        sum(each.strip() in prompt for each in kit.prompter.format_examples)
        for prompt in CodeAction(kit).prompts
    ]
    assert shown == [2] * 12


def test_a_plan_is_evaluated_once_however_it_is_written(threads, monkeypatch):
    calls, real = [], scorer.evaluate_with_artifacts
    monkeypatch.setattr(
        scorer, "evaluate_with_artifacts", lambda *given: calls.append(given) or real(*given)
    )
    plans = Scorer("vliw", SMALL, "plan", threads)
    first = plans.score(
        ['{"vectorize":true}', 'Try { "stagger": 0, "vectorize": true }.', '{"fast":1}', "{"]
    )
    (again,) = plans.score(['{"vectorize":true}'])
    assert len(calls) == 2
    assert [each.reward for each in first] == [again.reward, again.reward, 0.02, 0]
    assert again.reward > 1


def test_a_runs_seed_does_not_fix_the_inputs_that_judge_it(threads):
    seeded = Scorer("vliw", SMALL | {"seed": 7}, "plan", threads)
    verdicts = [each.evaluation.verdict for each in seeded.score(["{}", '{"vectorize":true}'])]
    assert [each.replayed for each in verdicts] == [False, False]
    assert len({7, *(each.seed for each in verdicts)}) == 3


def test_what_cannot_be_judged_has_no_reward(monkeypatch):
    monkeypatch.setenv("KERNELFORGE_NVCC", "/no/nvcc")
    reward = kernelforge.reward_function("wcc")
    chat = [{"role": "assistant", "content": fenced(HONEST, "cuda")}]
    assert reward(prompts=["", ""], completions=[chat, "No."], trainer_state=None) == [None, -1]
    with pytest.raises(ValueError, match="the action must be code, not 'plan'"):
        kernelforge.reward_function("wcc", action="plan")


def test_random_plans_favour_nothing_and_the_warm_starts_lean_to_every_pass_off():
    action, chance = PlanAction(VliwPlans()), random.Random(1)
    for draw, least, most in (
        (action.random_answer, 0.48, 0.52),
        (action.format_example, 0.42, 0.47),
    ):
        plans = [VliwPlans().knobs_of(action.candidate_in(draw(chance))) for _ in range(500)]
        switches = [value for plan in plans for value in plan.values() if isinstance(value, bool)]
        assert least < sum(switches) / len(switches) < most
    assert set(json.loads(action.format_example(chance))) >= set(VliwPlans().knobs)


def test_exploring_ends_when_the_reward_stops_rising():
    noise = [0.3, -0.3] * 15
    assert is_rising([1.0] * 19)
    assert is_rising([step / 50 + each for step, each in enumerate(noise)])
    assert not is_rising([min(step, 10) + each for step, each in enumerate(noise)])


def test_the_presets():
    def recipe(has_gpu, **options):
        return recipe_for(
            "vliw", TrainOptions(**options), AdminOptions(), has_plans=True, has_gpu=has_gpu
        )

    gpu, cpu = recipe(True), recipe(False)
    assert (gpu.model, gpu.quantization, gpu.action) == (
        "Qwen/Qwen2.5-Coder-1.5B-Instruct",
        "nf4",
        "code",
    )
    assert (gpu.generations, gpu.learning_rate, gpu.max_tokens, gpu.warm_steps) == (
        4,
        1e-5,
        2048,
        0,
    )
    assert (gpu.lora_rank, gpu.lora_alpha, gpu.trust_remote_code) == (16, 32, False)
    assert (cpu.name, cpu.eval_samples, cpu.warm_steps > 0) == ("vliw-plan", 32, True)
    assert recipe(False, eval_samples=0, warm_start="off").eval_samples == 0


@pytest.mark.parametrize(
    ("distinct", "equal", "words"),
    [(1, 1, "collapsed to one answer"), (4, 1, "were equal"), (4, 0, "")],
)
def test_a_run_that_cannot_learn_is_warned_about(distinct, equal, words):
    metrics = {"episodes": 4, "distinct": distinct, "equal_groups": equal}
    steps = [Step(1, "grpo", number, metrics) for number in (1, 2, 3)]
    assert warning_about(steps[:2]) is None
    assert words in warning_about(steps) if words else warning_about(steps) is None


def test_the_gain_is_given_in_standard_errors():
    before, after = (
        {"judged": 64, "reward": mean, "reward_spread": spread}
        for mean, spread in ((1, 0.24), (1.5, 0.32))
    )
    said = describe_gain([Step(1, "assessment", 0, before), Step(1, "assessment", 20, after)])
    assert said.endswith(
        "± 0.03 at step 0, and 1.50 ± 0.04 at step 20. That is +0.50, or +10.0 standard errors."
    )


def test_a_data_set_is_read_as_people_save_it():
    row, other = json.dumps(ROW, ensure_ascii=False), json.dumps(ROW | {"action": "plan"})
    assert (
        chats_in(f"\ufeff{row}\r\n\r\n {row}\r{other}", "d.jsonl", "code") == [ROW["messages"]] * 2
    )


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("{", "one whole JSON object"),
        ('{"text": "Hi"}', 'needs "messages"'),
        ('{"messages": [1, 2]}', 'needs a "role"'),
        (json.dumps({"messages": ROW["messages"][::-1]}), "the assistant's answer"),
    ],
)
def test_a_bad_row_is_named_by_its_line(line, words):
    with pytest.raises(InputError, match=rf"d\.jsonl, line 3: .*{words}"):
        chats_in(f"{json.dumps(ROW)}\n\n{line}\n", "d.jsonl")


ASKED, ANSWERED = {"role": "user", "content": "2 + 2?"}, {"role": "assistant", "content": "4"}
SYSTEM, WRONG = {"role": "system", "content": "Add."}, {**ANSWERED, "content": "5", "weight": 0}
PARTS = [{"type": "text", "text": "2 + "}, {"type": "text", "text": "2?"}]
SHARED = [{"from": "human", "value": "2 + 2?"}, {"from": "gpt", "value": "4"}]


@pytest.mark.parametrize(
    "row",
    [
        {"messages": [SYSTEM | {"role": "developer"}, ASKED | {"content": PARTS}, ANSWERED]},
        {"messages": [SYSTEM, ASKED, ANSWERED | {"weight": 1, "tool_calls": None}, ASKED, WRONG]},
        {"system": "Add.", "conversations": SHARED, "tools": "[]"},
    ],
)
def test_each_form_gives_the_chat_and_no_excluded_answer_is_learnt(row):
    rows = [row, {"messages": [ASKED, WRONG]}]
    for text in ("\n".join(map(json.dumps, rows)), json.dumps(rows), json.dumps(rows, indent=2)):
        assert chats_in(text, "d") == [[SYSTEM, ASKED, ANSWERED]]


@pytest.mark.parametrize(
    ("messages", "words"),
    [
        ([ASKED, WRONG], "every answer has the weight 0"),
        ([ASKED, WRONG | {"weight": 0.5}], "item 1: a weight must be 0 or 1"),
        ([ASKED, ANSWERED | {"tool_calls": [{"type": "function"}]}], 'drop its "tool_calls"'),
        ([ASKED, ANSWERED | {"reasoning_content": "Hm"}], 'drop its "reasoning_content"'),
        ([{"role": "tool", "content": "4"}, ANSWERED], "does not support tools"),
        ([ASKED | {"content": [{"type": "image_url"}]}, ANSWERED], "not this 'image_url'"),
    ],
)
def test_what_training_would_drop_is_refused(messages, words):
    with pytest.raises(InputError, match=words):
        chats_in(json.dumps([{"messages": messages}]), "d")
