"""A figure as the JSON that plotly.js draws, in a page or in a report."""

import base64
import json
import re
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any, Literal

import numpy as np
import plotly.graph_objects as go

PlainFigure = Mapping[str, Any]

LIBRARY = Path(str(resources.files("plotly") / "package_data" / "plotly.min.js"))

# Plotly draws links and styles from tags in any text, such as a kernel's or a file's name.
_TAG = re.compile(r"(?:<|\\u003c)(?!(?:br|extra|(?:/|\\u002f)extra)(?:>|\\u003e))")


def drawing_of(figure: go.Figure | PlainFigure) -> str:
    text = json.dumps(figure) if isinstance(figure, Mapping) else figure.to_json(validate=False)
    return _TAG.sub("&lt;", text) if "<" in text or "\\u003c" in text else text


def packed(values: "np.ndarray[Any, Any]", kind: Literal["f4", "f8"]) -> dict[str, str]:
    """The values as one of plotly.js's typed arrays."""
    return {"dtype": kind, "bdata": base64.b64encode(values.astype(f"<{kind}").tobytes()).decode()}
