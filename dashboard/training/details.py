"""A run's model card, and the completions of any of its steps."""

import re
from collections.abc import Sequence

import pandas as pd
import streamlit as st

from dashboard.session import open_store
from dashboard.widgets.text import state_badge
from storage.records import Run, Stage, Step

_TITLES: dict[str, str] = {
    Stage.GRPO: "Step {}",
    Stage.ASSESSMENT: "Fresh samples at step {}",
    Stage.EPISODE: "Episode {}",
    Stage.FINAL: "Its kernel at step {}",
}
_OFFERED_STEPS = 200
_LIST_HEIGHT, _MOST_LISTED, _LONGEST_SHOWN = 520, 64, 20_000


def show_card(run: Run, own: pd.DataFrame) -> None:
    st.subheader("The model", anchor=False)
    if not (card := run.card):
        st.caption("It is still loading.")
        return
    share = card["trainable_parameters"] / card["parameters"]
    speed = own[own["stage"] == Stage.GRPO]["tokens_per_second"].dropna()
    memory = own["peak_memory_bytes"].dropna()
    facts = {
        "Parameters": f"{card['parameters']:,}",
        "Trainable": f"{card['trainable_parameters']:,} ({share:.2%})",
        "Context": card["context_length"] and f"{card['context_length']:,} tokens",
        "Speed": len(speed) and f"{speed.median():,.0f} tokens a second, prompts included",
        "Peak memory": len(memory) and f"{memory.max() / 2**30:.1f} GB",
    }
    lines = (f"{name}: {value}" for name, value in facts.items() if value)
    st.text("\n".join([f"{card['model']}, {card['precision']}, on {card['device']}", *lines]))


def _step_called(title: str, steps: Sequence[Step]) -> Step | None:
    """An old one is typed in, perhaps as its number alone."""
    number = int(found[0]) if (found := re.search(r"\d{1,18}", title)) else None
    alike = [each for each in steps if each.number == number and each.stage in _TITLES]
    return next(
        (x for x in alike if _TITLES[x.stage].format(number) == title), next(iter(alike), None)
    )


def show_completions(run: Run, steps: Sequence[Step]) -> None:
    offered = {
        _TITLES[each.stage].format(each.number): each
        for each in steps[: -_OFFERED_STEPS - 1 : -1]
        if each.stage in _TITLES
    }
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader("Completions", anchor=False)
        title = st.selectbox(
            "Step",
            list(offered),
            index=None,
            placeholder="The newest",
            accept_new_options=len(steps) > _OFFERED_STEPS,
            key=f"step_{run.id}",
            label_visibility="collapsed",
            width=260,
        )
    step = _step_called(title, steps) if title else next(iter(offered.values()), None)
    if not step:
        st.caption("Each step's completions are listed here, with their verdicts.")
        return
    completions = open_store().runs.completions(run.id, step.stage, step.number)
    with st.container(height=_LIST_HEIGHT, border=False, key="completions"):
        for each in completions[:_MOST_LISTED]:
            with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
                reward = "no reward" if each["reward"] is None else f"reward {each['reward']:.3f}"
                state_badge(each["status"], f"{each['status'].replace('_', ' ')}, {reward}")
                st.text(each["message"].partition(". None of")[0], width="stretch")
            st.code(
                each["text"][:_LONGEST_SHOWN],
                None,
                wrap_lines=True,
                height=200 if len(each["text"]) > 600 else None,
            )
        if len(completions) > _MOST_LISTED:
            st.caption(f"The first {_MOST_LISTED} of {len(completions):,}.")
