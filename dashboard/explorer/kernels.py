"""Every kernel of an exploration: its resources, its instruction mix and its machine code."""

from typing import NamedTuple

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from backend.explorer.record import Exploration, Module
from dashboard.figures import bar_figure
from dashboard.session import open_store
from dashboard.widgets.chart import live_chart
from dashboard.widgets.listing import linked_listing
from dashboard.widgets.tables import show_table
from dashboard.widgets.text import literal
from verification.cuda.device_code.amd import amd_listings
from verification.cuda.device_code.kernel import Instruction, Kernel
from verification.cuda.device_code.nvidia import sass_listings
from verification.cuda.device_code.targets import TARGETS, Target


class Chosen(NamedTuple):
    job_id: int
    module: Module
    kernel: Kernel
    target: Target


def choose_kernel(job_id: int, found: Exploration, *, side: str) -> Chosen:
    target = TARGETS[found.arch]
    owned = [(module, kernel) for module in found.modules for kernel in module.kernels]
    table = pd.DataFrame([_row(kernel, target) for _, kernel in owned])
    narrow = {} if side == "first" else {"Kernel": st.column_config.Column(width=150)}
    show_table(table, "kernels", key=f"kernels_{side}", column_config=narrow)
    place = st.selectbox(
        "Kernel",
        range(len(owned)),
        format_func=lambda place: f"{place + 1}. {owned[place][1].name}",
        key=f"kernel_{side}_{job_id}",
    )
    return Chosen(job_id, *owned[place], target)


def show_kernel(chosen: Chosen, top: int, *, side: str) -> None:
    job_id, module, kernel, target = chosen
    place = f"{module.listing} {kernel.symbol}"
    with st.container(key=f"small_charts_{side}"):
        figure = mix_figure(pd.DataFrame(kernel.mix.items(), columns=["kind", "instructions"]), top)
        live_chart(figure, key=f"mix_{side}_{job_id}", description="Instruction mix")
    source, listings = _texts(str(open_store().database), job_id, module, target.is_amd)
    st.caption(
        literal(f"Pick a line of {module.source} to mark its instructions.")
        if source
        else "The compiler gives no source lines for this code."
    )
    instructions = listings.get(kernel.symbol, [])
    linked_listing(source, instructions, identity=f"{job_id} {place}", key=f"listing_{side}")


def _row(kernel: Kernel, target: Target) -> dict[str, object]:
    share, limit = kernel.occupancy_on(target)
    return {
        "Kernel": kernel.name,
        "Registers": kernel.registers,
        "Shared (B)": kernel.shared_bytes,
        "Spills (B)": kernel.spill_bytes,
        "Threads": kernel.block_size,
        "Occupancy in theory": f"{share:.0%}" + (limit and f", by {limit}"),
        "Instructions": sum(kernel.mix.values()),
    }


@st.cache_resource(max_entries=4, show_spinner=False, hash_funcs={Module: lambda it: it.listing})
def _texts(
    store: str, job_id: int, module: Module, is_amd: bool
) -> tuple[str | None, dict[str, list[Instruction]]]:
    """`store` is only the cache's key."""

    def read(name: str) -> str:
        return open_store().artifacts.read_of_job(job_id, name).decode(errors="replace")

    listings = (amd_listings if is_amd else sass_listings)(
        read(module.listing), module.source_alias
    )
    return read(module.source) if module.source else None, listings


def mix_figure(mix: pd.DataFrame, top: int) -> go.Figure:
    """`mix` has `kind` and `instructions`."""
    kinds, counts = mix["kind"].str.replace(" ", "<br>"), mix["instructions"]
    figure = bar_figure(kinds, counts, (f"{count:,}" for count in counts), orientation="v")
    figure.update_xaxes(tickangle=0, tickfont_size=13)
    return figure.update_yaxes(title_text="instructions", range=[0, 1.2 * top])
