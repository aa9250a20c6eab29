"""A task's own examples side by side, such as the five levels of `wcc`."""

import streamlit as st

from backend.catalog import GPU_TASKS, open_task, task_settings
from dashboard import access, actions, refresh
from dashboard.session import open_store
from dashboard.widgets.text import literal
from verification.core.candidate import Candidate
from verification.core.errors import InputError
from verification.core.verdict import Verdict, workload_in
from verification.estimate.words import duration


def show_examples(task: str, candidate_id: int | None) -> None:
    """On the workload of this candidate, or else on the usual one."""
    store = open_store()
    stored = store.results.candidate(candidate_id) if candidate_id else None
    own = task_settings(task, store.jobs.get(stored.job_id).settings) if stored else {}
    settings = own | dict(GPU_TASKS[task].for_an_estimate)
    try:
        kit = open_task(task, settings)
    except InputError:  # Its problem's file is on a host that shares none.
        return
    examples = kit.emulated_starters()
    if len(examples) < 2:
        return
    workload = workload_in(kit.task.variant)

    def show() -> None:
        found = {title: _estimated(task, workload, each) for title, each in examples.items()}
        for column, (title, result) in zip(st.columns(len(found)), found.items(), strict=True):
            with column.container(border=True, height="stretch"):
                _show_example(title, result)
        missing = [examples[title] for title in found if not found[title]]
        if missing and st.button("Estimate those that are missing", disabled=not access.may_act()):
            for each in missing:
                actions.submit("evaluate", task, settings, each)
            st.rerun()

    st.subheader(literal(f"The examples, on {workload}"), anchor=False)
    refresh.live(show, seconds=2)


def _estimated(task: str, workload: str, example: Candidate) -> tuple[int, Verdict] | None:
    found = open_store().results.verdicts_of_code(task, example.digest).items()
    verdicts = ((number, Verdict.from_dict(data)) for number, data in found)
    usable = (x for x in verdicts if "estimate" in x[1].metrics)
    return next((x for x in usable if x[1].variant.startswith(f"{workload} on ")), None)


def _show_example(title: str, result: tuple[int, Verdict] | None) -> None:
    if not result:
        st.metric(title, None)
        return
    number, estimate = result[0], result[1].metrics["estimate"]
    st.metric(title, duration(estimate["estimated_microseconds"]))
    facts = [f"Estimated for the {estimate['estimated_for']}"]
    for kernel in estimate["kernels"][:1]:
        facts += [
            f"{kernel['name']} takes {duration(kernel['estimated_microseconds'])}",
            f"Bound by {kernel['bound_by']}",
            f"L2 hit rate {kernel['l2_hit_rate']:.0%}",
            f"Occupancy {kernel['achieved_occupancy']:.0%}",
        ]
    st.text("\n".join(facts))
    st.page_link("inspector/view.py", label="Inspect", query_params={"candidate": str(number)})
