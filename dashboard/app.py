"""What `streamlit run` serves: the pages, and the store's files."""

import sys
from pathlib import Path

import streamlit as st
from starlette.middleware import Middleware

# A checkout need not be installed.
ROOT = Path(__file__).resolve().parents[1]
if str(ROOT) not in sys.path:
    sys.path.insert(0, str(ROOT))

from dashboard.browser_state import BrowserCookie  # noqa: E402
from dashboard.files import ROUTES  # noqa: E402

app = st.App(ROOT / "dashboard/script.py", routes=ROUTES, middleware=[Middleware(BrowserCookie)])
