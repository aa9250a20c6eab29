"""Source code with each line's estimated cost as heat, and each hint beneath its line."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from typing import Any, NamedTuple

import streamlit as st

from verification.estimate.report import COUNTERS
from verification.estimate.words import Estimate, duration

_CONTEXT, _LONGEST_ROW, _LEAST_SHARE, _STRONGEST = 6, 300, 0.005, 0.55


def show_source(files: Mapping[str, str], estimate: Estimate, other: str | None = None) -> None:
    """Lines that the `other` text lacks are marked."""
    costs = defaultdict[str, Any](lambda: defaultdict(Counter))
    for line in (each for kernel in estimate["kernels"] for each in kernel["lines"]):
        costs[line["file"]][line["line"]].update(
            {x: line[x] for x in ("estimated_microseconds", *COUNTERS)}
        )
    times = [each["estimated_microseconds"] for own in costs.values() for each in own.values()]
    scale = _Scale(sum(times) or 1, max(times, default=0) or 1)
    rows = []
    for name in (each for each in files if each in costs):
        hints = [each for each in estimate["hints"] if each["file"] == name]
        rows.append(f'<div class="file">{escape(name)}</div>')
        rows += _rows(files[name].split("\n"), costs[name], hints, scale, other)
    st.html(f'<div class="source-heat" tabindex="0">{"".join(rows)}</div>')
    st.caption("Each line's share of the kernels' estimated time. Point at one for its counts.")


class _Scale(NamedTuple):
    total: float
    hottest: float


def _rows(
    lines: Sequence[str],
    costs: Mapping[int, Mapping[str, float]],
    hints: Sequence[Estimate],
    scale: _Scale,
    other: str | None,
) -> Iterator[str]:
    """Only what is near device code."""
    near = {each + step for each in costs for step in range(-_CONTEXT, _CONTEXT + 1)}
    known = None if other is None else {*other.split("\n")}
    for number, text in enumerate(lines, 1):
        if number not in near:
            yield '<div class="gap">⋯</div>' * (number - 1 in near)
            continue
        own = costs.get(number, {})
        time = own.get("estimated_microseconds", 0)
        counts = (f"{x.replace('_', ' ')}: {own[x]:,}" for x in COUNTERS if own.get(x))
        title = "\n".join([f"about {duration(time)}", *counts]) if own else ""
        share = f"{time / scale.total:.0%}" * (time >= _LEAST_SHARE * scale.total)
        heat = _STRONGEST * time / scale.hottest
        mark = " changed" * (known is not None and text not in known)
        mark += " hottest" * (time == scale.hottest)
        yield (
            f'<div class="line{mark}" title="{title}" style="--heat: {heat:.0%}">'
            f"<b>{share}</b><i>{number}</i>{escape(text[:_LONGEST_ROW].expandtabs(4))}</div>"
        )
        own_hints = (each["message"] for each in hints if each["line"] == number)
        yield from (f'<div class="hint">{escape(each)}</div>' for each in own_hints)
