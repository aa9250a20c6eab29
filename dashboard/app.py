"""The script that Streamlit runs."""

import sys
from pathlib import Path

# Streamlit only adds this script's own folder, and a checkout need not be installed.
ROOT = str(Path(__file__).resolve().parents[1])
if ROOT not in sys.path:
    sys.path.insert(0, ROOT)

from dashboard.shell import show_app  # noqa: E402

show_app()
