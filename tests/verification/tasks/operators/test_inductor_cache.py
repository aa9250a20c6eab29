from contextlib import ExitStack
from types import SimpleNamespace

from verification.tasks.operators.inductor_cache import InductorCache


def test_plain_files_come_back_and_no_link_is_followed(tmp_path):
    setup = SimpleNamespace(cache=tmp_path / "cache", problem=SimpleNamespace(source=""), gpu=None)
    (secret := tmp_path / "secret").write_text("not for the problem's process")
    with ExitStack() as cleanup:
        first, second = InductorCache(cleanup, setup), InductorCache(cleanup, setup)
        (first.folder / "ab").mkdir()
        (first.folder / "ab/kernel.so").write_bytes(b"built")
        (first.folder / "file").symlink_to(secret)
        (first.folder / "folder").symlink_to(tmp_path)
        first.keep()
        second.restore()
        assert sorted(each.name for each in second.folder.rglob("*")) == ["ab", "kernel.so"]
        assert (second.folder / "ab/kernel.so").read_bytes() == b"built"
