"""Has Numba compile the simulator and the scheduler, once after an install."""

from backend.catalog import TASKS, open_task

if __name__ == "__main__":
    for name in TASKS:
        open_task(name, {}).compile_ahead()
