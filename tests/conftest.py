import gc
import os
import shutil
import subprocess
import sys

import pytest
from filelock import FileLock

from backend.training.finetune.tools import CONVERTER, LlamaCpp
from benchmarks.product import KERNELFORGE
from storage import location
from storage.store import Store
from tests import forking
from tests.helpers import running_worker
from tests.postgres import running_server
from tests.scripted_endpoint import ScriptedEndpoint
from tests.tiny_model import make_exportable_model, make_tiny_model, tiny_model_name
from verification.core.errors import InputError

pytest_plugins = ["tests.browsing"]

# Test files run side by side, and these libraries' threads spin when they share their cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("LLAMA_ARG_THREADS", "1")
gc.set_threshold(50_000)  # As in the product's own processes.

MODEL_VARIABLES = ("OPENAI_", "ANTHROPIC_", "KERNELFORGE_LLM_", "LLM_GATEWAY_", "ADAPTER_DATASET_")


def pytest_addoption(parser):
    parser.addoption("--cold-start", action="store_true", help="Use no fork server.")


def pytest_configure(config):
    if sys.platform == "linux" and not config.getoption("--cold-start"):
        subprocess.Popen = forking.ForkingPopen
        if not hasattr(config, "workerinput"):
            config.add_cleanup(forking.start_servers().close)


def pytest_collection_finish():
    gc.freeze()  # Or each full collection goes through all that the tests have imported.


@pytest.fixture(autouse=True)
def how_processes_start(request, monkeypatch):
    if request.node.get_closest_marker("cold_start"):
        monkeypatch.delenv(forking.SERVERS, raising=False)


@pytest.fixture
def uses_models(monkeypatch):
    """Evaluating processes start with Transformers and TRL imported."""
    monkeypatch.setenv(forking.USES_MODELS, "1")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test may touch the user's own store."""
    monkeypatch.setenv("KERNELFORGE_HOME", str(tmp_path / "home"))
    for name in ("DB", "ARTIFACTS", "CLUSTER", "PASSWORD"):
        monkeypatch.delenv(f"KERNELFORGE_{name}", raising=False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")  # Nor a GPU: `make gpu-check` tests that.
    monkeypatch.delenv(CONVERTER, raising=False)
    for name in [each for each in os.environ if each.startswith(MODEL_VARIABLES)]:
        monkeypatch.delenv(name)  # Nor a model that costs money.
    return tmp_path / "home"


@pytest.fixture(scope="session")
def run_folder(tmp_path_factory, worker_id):
    """All of this run's workers share it."""
    own = tmp_path_factory.getbasetemp()
    return own if worker_id == "master" else own.parent


def made_once(folder, make):
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            shutil.rmtree(unfinished := folder.with_suffix(".part"), ignore_errors=True)
            make(unfinished).rename(folder)
    return folder


@pytest.fixture
def tiny_model(pytestconfig, uses_models):
    return made_once(pytestconfig.cache.mkdir("models") / tiny_model_name(), make_tiny_model)


@pytest.fixture
def llama_cpp():
    try:
        LlamaCpp.find()
    except InputError as error:
        pytest.skip(str(error))


@pytest.fixture
def exportable_model(run_folder, uses_models, llama_cpp):
    return made_once(run_folder / "exportable", make_exportable_model)


@pytest.fixture
def worker(store):
    with running_worker() as process:
        yield process


@pytest.fixture
def endpoint():
    with ScriptedEndpoint() as server:
        yield server


@pytest.fixture(scope="session")
def compile_cache(tmp_path_factory, pytestconfig):
    """It is keyed on all that goes in, so it lasts from run to run, until `--cache-clear`.

    Each worker reaches it by a link, since the lock that timing takes lies beside it.
    """
    link = tmp_path_factory.mktemp("home") / "cache"
    link.symlink_to(pytestconfig.cache.mkdir("compiled"))
    return link


@pytest.fixture
def warm_home(home, compile_cache):
    """Shares what other tests have compiled."""
    home.mkdir(exist_ok=True)
    (home / "cache").symlink_to(compile_cache)


@pytest.fixture(scope="session")
def postgres():
    with running_server() as server:
        yield server


@pytest.fixture
def shared_store(postgres, tmp_path, monkeypatch):
    """Points the environment at a new PostgreSQL database, and returns its URL."""
    monkeypatch.setenv("KERNELFORGE_DB", url := postgres.new_database())
    monkeypatch.setenv("KERNELFORGE_ARTIFACTS", (tmp_path / "shared").as_uri())
    return url


@pytest.fixture
def database_url():
    return None


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    database = Store(tmp_path_factory.mktemp("empty")).database
    database.close()
    return database.file


@pytest.fixture
def store(home, database_url, empty_database):
    home.mkdir(exist_ok=True)
    if not (database_url or (home / location.SQLITE_FILE).exists()):
        shutil.copy(empty_database, home)  # The migrations take longer than most tests.
    opened = Store(home, database_url, location.artifacts_url())
    yield opened
    opened.database.close()


@pytest.fixture
def kernelforge(tmp_path):
    """Runs the real command in a folder of the test's own."""

    def run(*arguments):
        command = [KERNELFORGE, *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)

    return run


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI nothing may be skipped for want of a tool."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
    return report
