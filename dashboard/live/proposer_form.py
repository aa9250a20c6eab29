"""The choice between the built-in search and a language model, and the settings of each."""

from collections.abc import Mapping

import streamlit as st

from backend.catalog import PROPOSERS
from backend.optimize.llm.endpoint import HOW_TO_CONNECT, find_endpoint
from backend.optimize.llm.options import ADMIN_URL, LoopOptions, ModelOptions
from backend.optimize.options import OptimizeOptions, SearchOptions
from dashboard.widgets.options_form import options_form
from dashboard.widgets.task_choice import linked_settings
from dashboard.widgets.text import literal
from verification.core.errors import InputError
from verification.core.options import read_options

_TITLES = {"search": "Search", "llm": "Language model"}
_HOW_TO_CONNECT = """\
**No language model is connected.** Any one of these will do:
- Type a local server's base URL under **Model**, such as `http://127.0.0.1:8080/v1` for \
`llama-server`. No key is ever sent to a URL typed here.
- Start KernelForge with `OPENAI_API_KEY` or `ANTHROPIC_API_KEY` set, and name the model there.
- For a gateway, start it with `KERNELFORGE_LLM_URL` and `LLM_GATEWAY_KEY`.
- Choose the local provider there, and name a Hugging Face model.
"""


def choose_proposer() -> str:
    st.session_state.setdefault("proposer", linked_settings().get("proposer", "search"))
    proposer: str = (
        st.segmented_control(
            "Proposer",
            list(PROPOSERS),
            format_func=lambda name: _TITLES.get(name, name),
            required=True,
            key="proposer",
            label_visibility="collapsed",
            persist_state="session",
        )
        or "search"
    )
    return proposer


def time_limit_form(proposer: str) -> dict[str, object]:
    """Each proposer has its own, as a model needs far longer."""
    linked = linked_settings()
    initial = {
        **PROPOSERS[proposer].defaults,
        **(linked if linked.get("proposer") == proposer else {}),
    }
    settings = options_form(OptimizeOptions, initial, leave_out=("proposer",), scope=proposer)
    return settings | (options_form(SearchOptions, initial) if proposer == "search" else {})


def model_form(task: str) -> dict[str, object]:
    with st.popover("Model"):
        reaching, looping = st.columns(2)
        with reaching:
            settings = options_form(ModelOptions, linked_settings(), leave_out=(ADMIN_URL,))
        with looping:
            return settings | options_form(LoopOptions, linked_settings())


def show_connection(settings: Mapping[str, object]) -> bool:
    """Returns whether there is a model to ask."""
    try:
        endpoint = find_endpoint(read_options(ModelOptions, settings))
    except InputError as error:
        st.info(_HOW_TO_CONNECT if str(error) == HOW_TO_CONNECT else literal(f"Model: {error}"))
        return False
    caveat = "" if endpoint.is_admins else " No key is sent to it, as its URL was typed here."
    st.caption(literal(f"It asks {endpoint}.{caveat}"))
    return True
