import pytest

from tests.release.released import unpack


@pytest.fixture(scope="module")
def folder(tmp_path_factory, compile_cache):
    """A copy of the folder that the release left, which the tests of one file share."""
    copy = unpack(tmp_path_factory.mktemp("release"))
    (copy / "home/cache").symlink_to(compile_cache)
    return copy


@pytest.fixture(autouse=True)
def in_the_folder(home, folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setenv("KERNELFORGE_HOME", str(folder / "home"))
