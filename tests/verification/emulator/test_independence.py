import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[3]


def test_the_emulator_and_its_tests_load_with_no_task():
    modules = [f"tests.verification.emulator.{x.stem}" for x in Path(__file__).parent.glob("*.py")]
    script = f"import sys; sys.modules['verification.tasks'] = None; import {', '.join(modules)}"
    ran = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
