"""The Streamlit pages. They read the store and enqueue jobs; they never run a kernel."""
