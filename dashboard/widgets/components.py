"""Registers the product's own components with Streamlit."""

import functools
from pathlib import Path
from typing import Any

import streamlit as st
from streamlit import runtime
from streamlit.components.v1 import declare_component

_COMMON = Path(__file__).with_name("common.js")


def component(folder: Path, html: str | None = None, *, isolate_styles: bool = True) -> Any:
    """Its script, and any markup and styles, are the folder's files that have the folder's name."""
    return _registered(runtime.exists() and runtime.get_instance(), folder, html, isolate_styles)


@functools.lru_cache
def address_of(name: str, folder: Path, for_component: object) -> str:
    """Declaring a folder is the one public way to have Streamlit serve another package's files."""
    return f"component/{declare_component(name, path=folder).name}"


@functools.lru_cache
def _registered(in_runtime: object, folder: Path, html: str | None, isolate_styles: bool) -> Any:
    def text(suffix: str) -> str | None:
        path = folder / f"{folder.name}.{suffix}"
        return path.read_text("utf-8") if path.exists() else None

    return st.components.v2.component(
        f"kernelforge_{folder.name}",
        html=html or text("html"),
        css=text("css"),
        js=f"{_COMMON.read_text('utf-8')}\n{text('js')}",
        isolate_styles=isolate_styles,
    )
