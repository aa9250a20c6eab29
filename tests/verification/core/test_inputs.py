"""Options, PAC sample counts, and files as people save them."""

import pytest

from verification.core.candidate import Candidate, clean_code, decode_text
from verification.core.errors import InputError
from verification.core.local_files import main_module, read_with_local_imports
from verification.core.options import check_settings
from verification.core.pac import samples_needed
from verification.tasks.vliw.options import VliwOptions


@pytest.mark.parametrize(
    ("epsilon", "delta"), [(0.01, 0.01), (0.001, 0.05), (0.5, 0.25), (0.9, 0.9)]
)
def test_the_sample_count_is_the_least_that_suffices(epsilon, delta):
    n = samples_needed(epsilon, delta)
    assert (1 - epsilon) ** n <= delta < (1 - epsilon) ** (n - 1)


def test_settings_are_completed_and_stored_as_plain_data():
    settings = check_settings(
        {"shape": (3, 16, 6), "epsilon": " 0.05 ", "delta": None}, VliwOptions
    )
    assert settings == {
        "epsilon": 0.05,
        "delta": 0.01,
        "shape": "3,16,6",
        "build_seconds": 30,
        "with_indices": False,
    }


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"epsilon": "0"}, "epsilon must be above 0"),
        ({"delta": 1}, "delta must be below 1"),
        ({"epsilon": "nan"}, "finite"),
        ({"epsilon": "1%"}, "must be a number"),
        ({"epsilon": 1e-320}, "more than 1,000,000 samples"),
        ({"shape": "10,256"}, "height,batch,rounds"),
        ({"shape": "99,8,8"}, "height must be"),
        ({"shape": "3,0,8"}, "at least 1"),
        ({"shape": "3,9999,9999"}, "at most 65,536"),
        ({"graph": "a.mtx"}, "no option 'graph'"),
    ],
)
def test_bad_settings_name_their_fault(settings, complaint):
    with pytest.raises(InputError, match=complaint):
        check_settings(settings, VliwOptions)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_marked_encodings_are_read(encoding):
    assert decode_text("x = 'é'\n".encode(encoding), "a.py") == "x = 'é'\n"


def test_a_coding_comment_is_followed():
    assert "é" in decode_text("# coding: latin-1\nx = 'é'\n".encode("latin-1"), "a.py")


@pytest.mark.parametrize(
    ("data", "complaint"),
    [("\n\n# é".encode("cp1252"), "line 3: this is not UTF-8"), (b"ab\0c", "NUL")],
)
def test_other_encodings_are_named(data, complaint):
    with pytest.raises(InputError, match=complaint):
        decode_text(data, "a.py")


def test_a_fence_goes_and_line_numbers_stay():
    assert clean_code("\r\n```python\r\nx = 1\r\n```\r\nHope this helps!") == "\n\nx = 1\n"
    assert clean_code("```\nx = 1") == "\nx = 1"
    assert clean_code("Here's the code:\n```py\nx = 1```\nRun:\n```sh\nls\n```") == "\n\nx = 1"
    assert clean_code("x = 1\n```\n") == "x = 1\n"
    for plain in ("x = '```'\n", "# ```\nx = ~~~1\n"):
        assert clean_code(plain) == plain
    inner = '"""\n```\nexample\n```\n"""\n'
    assert clean_code(inner) == inner
    assert clean_code(f"```py\n{inner}```") == "\n" + inner


@pytest.mark.parametrize("name", ["../up.py", "/root.py", "a//b.py", "a\0.py"])
def test_file_names_stay_inside_the_candidate(name):
    with pytest.raises(InputError, match="plain relative"):
        Candidate.of(name, "")


def test_only_imported_neighbours_come_along(tmp_path):
    files = {
        "main.py": "import os, problem\nfrom tools import pack\ndef f():\n  __import__('late')",
        "tools/__init__.py": "",
        "tools/pack.py": "from . import sizes\nimport main",
        "tools/sizes.py": "",
        "late.py": "",
    }
    (tmp_path / "tools").mkdir()
    for name, text in (files | {"problem.py": "", "diary.py": ""}).items():
        (tmp_path / name).write_text(text)
    assert read_with_local_imports(tmp_path / "main.py", {"problem"}) == Candidate("main.py", files)


def test_a_subfolder_that_is_put_on_the_path_is_searched(tmp_path):
    (tmp_path / "lib" / "v2").mkdir(parents=True)
    (tmp_path / "lib" / "v2" / "pack.py").write_text("")
    (tmp_path / "main.py").write_text("sys.path.insert(0, HERE / 'lib' / 'v2')\nimport pack")
    assert set(read_with_local_imports(tmp_path / "main.py").files) == {"main.py", "lib/v2/pack.py"}


def test_the_main_file_is_the_one_that_no_other_imports():
    assert main_module({"base.py": "class KernelBuilder: ...", "top.py": "import base"}) == "top.py"
    with pytest.raises(InputError, match="cannot tell"):
        main_module({"a.json": "[]", "b.json": "[]"})
