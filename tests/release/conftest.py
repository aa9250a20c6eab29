import pytest

from tests.release.released import unpack


@pytest.fixture(scope="session")
def release_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("release-cache")


@pytest.fixture(scope="module")
def folder(tmp_path_factory, release_cache):
    """A copy of the folder that the release left, which the tests of one file share."""
    copy = unpack(tmp_path_factory.mktemp("release"))
    (copy / "home/cache").symlink_to(release_cache)
    return copy


@pytest.fixture(autouse=True)
def in_the_folder(home, folder, monkeypatch):
    """Jobs name their models by relative paths, which must never be taken for names on the Hub."""
    monkeypatch.chdir(folder)
    monkeypatch.setenv("KERNELFORGE_HOME", str(folder / "home"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
