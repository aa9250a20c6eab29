"""The script that Streamlit runs for each visit, and for each change on a page."""

from dashboard.shell import show_app

show_app()
