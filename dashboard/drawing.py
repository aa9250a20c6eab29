"""A figure as the JSON that plotly.js draws, in a page or in a report."""

import re
from importlib import resources
from pathlib import Path

import plotly.graph_objects as go

LIBRARY = Path(str(resources.files("plotly") / "package_data" / "plotly.min.js"))

# Plotly draws links and styles from tags in any text, such as a kernel's or a file's name.
_TAG = re.compile(r"(?:<|\\u003c)(?!(?:br|extra|(?:/|\\u002f)extra)(?:>|\\u003e))")


def drawing_of(figure: go.Figure) -> str:
    return _TAG.sub("&lt;", figure.to_json(validate=False))
