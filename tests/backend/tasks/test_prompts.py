"""What a model is told."""

import re
from dataclasses import replace

import pytest

from backend.catalog import open_task
from backend.optimize.llm.prompt import feedback_on
from backend.tasks.vliw import prompt
from tests.helpers import LOOP
from tests.verification.tasks.wcc.sources import HONEST, LOST_UPDATE
from verification.core.candidate import Candidate
from verification.core.verdict import Status
from verification.tasks.vliw.check import expected_results, random_images
from verification.tasks.vliw.isa import OPERATIONS


def feedback(task, name, source, **settings):
    kit, candidate = open_task(task, settings), Candidate.of(name, source)
    return feedback_on(candidate, kit.task.evaluate(candidate), kit.prompter)


def test_the_vliw_prompt_lists_the_simulators_operations_and_no_other(monkeypatch):
    def listed():
        table = open_task("vliw", {}).prompter.statement.split("but these:\n")[1].split("## ")[0]
        parts = re.split(r"^(\w+), at most", table, flags=re.MULTILINE)[1:]
        engines = zip(parts[::2], parts[1::2], strict=True)
        return {(engine, name) for engine, text in engines for name in re.findall(r"'(\S+)'", text)}

    real = {(each.engine, each.name) for each in OPERATIONS if each.engine != "debug"}
    assert listed() == real
    monkeypatch.setattr(prompt, "OPERATIONS", OPERATIONS[1:])
    assert listed() == real - {("alu", "+")}


def test_the_workload_in_the_prompt_is_the_one_that_is_checked():
    kit = open_task("vliw", {"shape": "3,8,9"})
    shape, prompt = kit.task.options.shape, kit.prompter.statement
    images = next(random_images(shape, 1, 1))
    memory = images[:, 0].tolist()
    tree, values = map(int, re.search(r"address (\d+) and the values at (\d+)", prompt).groups())
    names = {"tree": memory[tree:], "values": memory[values:]}
    code = prompt.split("```python\n")[1].split("```")[0]
    exec(re.sub(r"    a = (.*)", r"    a = (\1) % 2**32", code), names)
    assert names["values"][:8] == expected_results(shape, images)[1][:, 0].tolist()


def test_a_slow_program_gets_its_busiest_engine_and_idle_slots():
    said = feedback("vliw", "k.py", LOOP, shape="3,16,6")
    assert re.search(r"Correct\. [\d,]+ cycles\. Slots filled: alu \d+%", said)
    assert "The busiest engine is " in said
    assert "No vector operation is used" in said
    assert "Idle slots: alu " in said


def test_a_wrong_program_gets_the_wrong_value():
    said = feedback("vliw", "k.py", LOOP.replace('"^", value', '"|", value'), shape="3,16,6")
    assert re.search(r"incorrect: .*item 0: expected \d+, got \d+", said)


@pytest.mark.slow
def test_cuda_gets_its_first_errors_its_counterexample_or_its_profile(warm_home):
    def said(source):
        return feedback("wcc", "k.cu", source, epsilon=0.1)

    broken = said(
        HONEST.replace("parent[v] = v;", "parent[v] = w;").replace("rows[v + 1]", "row[v]")
    )
    assert 'k.cu, line 6: identifier "w" is undefined' in broken
    assert ">    6 |     if (v < n) parent[v] = w;" in broken
    assert re.search(r'line 17: identifier "row" is undefined\n> +17 \| +for', broken)
    racy = said(LOST_UPDATE)
    assert re.search(r"Counterexample: \d+ vertices, edges \[\[.*\nYour labels: \[", racy)
    assert re.search(
        r"Racing in that run: .*lines 10 and 20.*\n>   20 \| +if \(a != b\)", racy, re.S
    )
    scattered = said(HONEST)
    assert "Divergence: 9" in scattered
    assert "speedup" not in scattered


def test_cuda_hints_follow_the_counters():
    kit = open_task("wcc", {})
    kernel = {"name": "hook", "registers": 32, "spill_store_bytes": 48}
    metrics = {"vertices": 10, "kernels": [kernel], "memory_sectors": 200, "memory_requests": 10}
    verdict = replace(kit.task.not_evaluated(""), metrics=metrics)
    correct = replace(verdict, status=Status.CORRECT)
    _, uncoalesced, spills = kit.prompter.explain(kit.prompter.example, correct)
    assert uncoalesced.startswith("Uncoalesced access: 20.0 sectors")
    assert spills.startswith("Spills: hook spills 48 bytes")
