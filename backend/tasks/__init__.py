"""What the backend adds to each task: reading files, lowering plans, searching, exporting."""
