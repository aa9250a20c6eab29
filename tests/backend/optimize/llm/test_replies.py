"""The forms that replies come in."""

import textwrap

import pytest

from backend.catalog import open_task
from backend.optimize.llm.replies import NoCodeError, code_in
from tests.helpers import LOOP
from tests.verification.tasks.wcc.sources import HONEST

PYTHON, CUDA = LOOP.partition("\n")[2], HONEST.partition("\n")[2]
VLIW, WCC = (open_task(name, {}).prompter.language for name in ("vliw", "wcc"))
LANGUAGES = {"python": (VLIW, PYTHON), "cuda": (WCC, CUDA)}
FORMS = {
    "a fence": "Sure!\n```{name}\n{code}```\nEnjoy.",
    "no language": "```\n{code}```",
    "tildes": "~~~{name}\n{code}~~~",
    "a long fence": "````{name} title=x\n{code}````",
    "on the prose's line": "Here: ```{name}\n{code}```",
    "closed on the last line": "```{name}\n{bare}```\nDone.",
    "in a list": "1. Save this:\n   ```{name}\n{indented}   ```",
    "unclosed": "```{name}\n{code}",
    "no fence": "{code}",
    "no fence, with prose": "Here's my idea: vectors.\n\n{code}\nIt's faster, isn't it?\n\nBye.",
    "a draft in its thinking": "<think>\n```{name}\n{draft}```\n</think>\n```{name}\n{code}```",
    "thinking that the template opened": "```{name}\n{draft}```\nHm.</think>\n{code}",
    "a draft, then the answer": "```{name}\n{draft}```\nOops:\n```{name}\n{code}```",
    "its use after": "```{name}\n{code}```\n```\nwcc_kernel(a, b);\n```\n```bash\n{draft}```",
    "only a closing fence": "{code}```\nThis is faster.",
    "prose after the closing fence": "```{name}\n{code}``` That is all.",
    "an excerpt": "```{name}\n{code}```\n```\nclass KernelBuilder:\nvoid wcc_kernel(){{```",
    "it speaks of thinking": "I will use no <think> tags.\n```{name}\n{code}```",
    "a fragment before": "```{name}\nx = 1\n```\nIn all:\n```{name}\n{code}```",
}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("name", LANGUAGES)
@pytest.mark.parametrize("form", FORMS)
def test_the_code_is_found(form, name, newline):
    language, code = LANGUAGES[name]
    shapes = {"bare": code.rstrip(), "indented": textwrap.indent(code, "   "), "draft": code * 2}
    reply = FORMS[form].format(name=name, code=code, **shapes).replace("\n", newline)
    assert code_in(reply, language) == code


@pytest.mark.parametrize(
    ("reply", "how", "reason"),
    [
        (" \n", {}, "is empty"),
        ("", {"thought": True}, "only thinking"),
        (f"<think>```python\n{PYTHON}```</think>\n", {}, "only thinking"),
        (f"<think>```python\n{PYTHON}```", {"is_cut_off": True}, "cut off"),
        (f"```python\n{PYTHON[:500]}", {"is_cut_off": True}, "cut off"),
        (PYTHON[:500], {"is_cut_off": True}, "cut off"),
        ("I would subclass KernelBuilder and use vectors.", {}, "holds no code"),
        ("```python\n```", {}, "holds no code"),
    ],
)
def test_a_reply_without_code_says_why(reply, how, reason):
    with pytest.raises(NoCodeError, match=reason):
        code_in(reply, VLIW, **how)


def test_a_cut_after_the_code_loses_nothing():
    reply = f"```python\n{PYTHON}```\nAnother way:\n```python\n{PYTHON[:300]}"
    assert code_in(reply, VLIW, is_cut_off=True) == PYTHON


def test_kernels_and_host_code_in_blocks_of_their_own_are_joined():
    kernels, host = CUDA.split('\n\nextern "C"')
    reply = f'First:\n```cuda\n{kernels}\n```\nThen:\n```cuda\nextern "C"{host}```'
    assert code_in(reply, WCC) == CUDA


def test_a_helper_in_an_earlier_block_is_kept_only_if_it_is_used():
    helper, user = "def pack(slots):\n    return slots", PYTHON.replace("self.build(", "pack(")
    for code, expected in ((user, f"{helper}\n\n{user}"), (PYTHON, PYTHON)):
        assert code_in(f"```\n{helper}\n```\n```\n{code}```", VLIW) == expected


def test_code_without_the_entry_point_is_left_for_its_build_to_explain():
    assert code_in("```\nx = 1\n```\n```\ndef f(): pass\n```", VLIW) == "def f(): pass\n"
    assert code_in('{"vectorize": true}', VLIW) == '{"vectorize": true}\n'
