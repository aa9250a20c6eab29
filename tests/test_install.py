"""Every documented install, resolved from the package index's metadata. Nothing is installed.

uv does the resolving, as it sees none of the local wheels and constraints that pip may be set to.
"""

import functools
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from uv import find_uv_bin

ROOT = Path(__file__).parents[1]
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
MAKEFILE, DOCKERFILE = (ROOT / "Makefile").read_text(), (ROOT / "Dockerfile").read_text()
TOOLKIT = ["nvidia-nvvm", *(f"nvidia-cuda-{x}" for x in ("nvcc", "runtime", "cccl", "crt"))]

# A step is one call of pip: the extras that it names, and whether it reads requirements.txt.
MAKE_RUN = ("cuda", True)
MAKE_TEST = ("dev", True)
MAKE_EXTRAS = (re.search(r"^EXTRAS \?= (\S+)", MAKEFILE, re.M)[1], True)
EACH_EXTRA = [(extra, False) for extra in EXTRAS if extra != "dev"]
INSTALLS = {
    "base": [("", False)],
    **{f"{extra} alone": [(extra, False)] for extra in EXTRAS},
    **{f"make run, {step[0]}": [MAKE_RUN, step] for step in EACH_EXTRA},
    **{f"{step[0]}, make run": [step, MAKE_RUN] for step in EACH_EXTRA},
    "make run, test, extras": [MAKE_RUN, MAKE_TEST, MAKE_EXTRAS],
    "make run, extras, test": [MAKE_RUN, MAKE_EXTRAS, MAKE_TEST],
    "one by one": EACH_EXTRA,
    "one by one, backwards": EACH_EXTRA[::-1],
    "all at once": [(",".join(EXTRAS), True)],
    "Docker": [(re.search(r"checkout\[(.+)\]", DOCKERFILE)[1], True)],
}
# Each page of the index is read once, so all cases see the same releases, and are quick.
UV_SETTINGS = """
cache-dir = "cache"
no-build = true
system-certs = true

[[index]]
url = "{index}"
default = true
cache-control.api = "max-age=3600"
"""

pytestmark = pytest.mark.slow


def index_of_pip():
    """pip has no command that prints the index which its settings and defaults come to."""
    ask = "from pip._internal.commands import create_command as c"
    ask += "; print(c('install').parse_args([])[0].index_url, end='')"
    return subprocess.check_output([sys.executable, "-c", ask], text=True)


@pytest.fixture(scope="module")
def resolve(tmp_path_factory):
    """As pip does, it keeps an installed version unless a requirement rules it out."""
    folder = tmp_path_factory.mktemp("resolve")
    (folder / "uv.toml").write_text(UV_SETTINGS.format(index=index_of_pip()))
    command = [find_uv_bin(), "pip", "compile", "--quiet", "--config-file", "uv.toml"]
    command += ["--python", sys.executable, "--python-platform", "x86_64-manylinux_2_28"]
    command += ["--output-file", "out.txt", "in.txt"]
    environment = {key: value for key, value in os.environ.items() if not key.startswith("UV_")}

    @functools.cache
    def run(extras, wanted, installed=""):
        (folder / "in.txt").write_text(wanted)
        (folder / "out.txt").write_text(installed)
        project = [ROOT / "pyproject.toml", *(f"--extra={x}" for x in extras.split(",") if x)]
        done = subprocess.run(
            command + project, cwd=folder, env=environment, capture_output=True, text=True
        )
        if "Failed to fetch" in done.stderr:
            pytest.skip(f"the package index did not answer: {done.stderr}")
        assert done.returncode == 0, done.stderr
        return dict(re.findall(r"^([\w.-]+)==(\S+)", (folder / "out.txt").read_text(), re.M))

    return run


def pins(versions):
    return "".join(f"{name}=={version}\n" for name, version in versions.items())


@pytest.mark.parametrize("steps", INSTALLS.values(), ids=INSTALLS)
def test_an_install_leaves_one_toolkit_and_no_broken_requirement(resolve, steps):
    installed = {}
    for extras, pinned in steps:
        wanted = (ROOT / "requirements.txt").read_text() if pinned else ""
        installed |= resolve(extras, wanted, pins(installed))

    if installed.keys() & TOOLKIT:
        releases = {name: installed.get(name, "missing").rsplit(".", 1)[0] for name in TOOLKIT}
        assert len(set(releases.values())) == 1, releases
    # pip checks only what each call names. This is `pip check`: it fails if torch requires
    # another triton, or other CUDA libraries, than those that are now installed.
    assert resolve(",".join(extras for extras, _ in steps), pins(installed)) == installed


def test_the_worker_the_doctor_and_every_page_need_no_extra():
    extras = """dask distributed fsspec gguf iree ml_dtypes modal onnx openenv peft psycopg torch
        transformers triton trl"""
    script = f"""if True:
        import sys
        sys.modules.update(dict.fromkeys({extras.split()}))
        import backend.doctor, backend.runtime.worker, kernelforge.cli
        from dashboard.shell import PAGES
        from tests.pages import open_page
        for name in ("", *list(PAGES)[1:]):
            open_page(f"/{{name}}")
    """
    ran = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
