"""The pages' logic, without a browser."""

import pandas as pd
import pytest
from streamlit import net_util
from streamlit.runtime.context import ContextProxy, StreamlitHeaders
from streamlit.web.server.server_util import is_url_from_allowed_origins

from backend.service.access import is_direct_loopback
from dashboard import actions
from dashboard.figures import comparison_figure, progress_figure
from dashboard.server import stay_offline
from dashboard.widgets.code_view import difference
from dashboard.widgets.text import in_words_of_the_page, literal
from storage.records import JobState, StoredCandidate
from tests.pages import button_of, open_page, text_of
from verification.core.candidate import Candidate
from verification.core.objective import Objective

CYCLES = Objective("cycles", "cycles", baseline=1000, target=50)
LOCAL = {"Host": "127.0.0.1:8501", "Origin": "http://127.0.0.1:8501"}


@pytest.mark.parametrize(
    ("peer", "headers", "allowed"),
    [
        (None, LOCAL, True),
        (None, {"Host": "localhost:8501"}, True),
        ("::ffff:127.0.0.1", {"Host": "[::1]:8501"}, True),
        ("192.0.2.7", LOCAL, False),
        (None, LOCAL | {"Host": "demo.example"}, False),
        (None, LOCAL | {"Host": "127.0.0.1.example"}, False),
        (None, LOCAL | {"Origin": "https://demo.example"}, False),
        (None, LOCAL | {"X-Forwarded-For": "127.0.0.1"}, False),
        (None, {"Host": "["}, False),
    ],
)
def test_only_a_direct_loopback_visitor_may_act(peer, headers, allowed):
    assert is_direct_loopback(peer, headers) is allowed


def test_actions_check_access_themselves(store, monkeypatch):
    queued = store.jobs.enqueue("optimize", "vliw", {})
    stopped = store.jobs.stop(store.jobs.enqueue("optimize", "vliw", {}).id)
    monkeypatch.setenv("KERNELFORGE_READ_ONLY", "1")
    assert actions.submit("optimize", "vliw", {}, None, None) is None
    actions.stop(queued.id)
    actions.resume(stopped.id)
    actions.start_worker()
    assert [job.state for job in store.jobs.newest(9)] == [JobState.STOPPED, JobState.QUEUED]
    assert not actions.worker_is_starting()


def test_asking_twice_for_the_same_work_gives_one_job(store):
    def submit(text, **settings):
        return actions.submit("evaluate", "vliw", settings, Candidate.of("k.py", text), None).id

    assert [submit("a"), submit("a"), submit("b"), submit("a", shape="1,1,1")] == [1, 1, 2, 3]
    store.jobs.stop(1)
    assert submit("a") == 4


def test_a_foreign_origin_causes_no_outside_lookup(monkeypatch):
    for lookup in ("get_external_ip", "get_internal_ip"):
        monkeypatch.setattr(net_util, lookup, lambda: pytest.fail("Streamlit looked outside"))
    stay_offline()
    assert not is_url_from_allowed_origins("https://demo.example")


@pytest.mark.parametrize(
    ("as_speedup", "line", "marks"),
    [(False, [500, 100, 100], [1000, 50]), (True, [2, 10, 10], [1, 20])],
)
def test_the_line_is_the_best_so_far_of_correct_candidates(as_speedup, line, marks):
    results = pd.DataFrame(
        {"time": [1, 2, 3, 4, 5], "objective": [500, 800, 100, 100, None], "candidate_id": range(5)}
    )
    figure = progress_figure(results, CYCLES, as_speedup=as_speedup)
    others, best = figure.data
    assert (list(best.x), list(best.y), list(others.x)) == ([1, 3, 5], line, [2, 4])
    assert [shape.y0 for shape in figure.layout.shapes] == marks


def test_bars_are_sorted_and_labelled_with_their_speedup():
    entries = pd.DataFrame(
        {"label": ["Baseline", "Mine"], "objective": [1000, 40], "measured": [False, True]}
    )
    (bars,) = comparison_figure(entries, CYCLES).data
    assert (bars.y, bars.text) == (("Mine", "Baseline"), ("40 (25.0×)", "1,000 (1.0×)"))


def test_a_difference_covers_every_file_and_ignores_line_endings():
    def stored(number, files):
        return StoredCandidate(
            next(iter(files)), files, "", "person", id=number, job_id=1, created_at=0
        )

    parent = stored(1, {"a.py": "same\r\nold\r\n", "gone.py": "x\n"})
    child = stored(2, {"b.py": "same\nnew\n"})
    changed = [
        line
        for line in difference(parent, child).splitlines()
        if line[:2] not in ("--", "++", "@@")
    ]
    assert changed == [" same", "-old", "+new", "-x"]


def test_markdown_is_defused():
    assert literal("![a](b)\n$x$") == r"\!\[a\]\(b\) \$x\$"


def test_a_visitor_through_a_proxy_can_only_look(monkeypatch):
    through_proxy = StreamlitHeaders([*LOCAL.items(), ("X-Forwarded-Host", "demo.example")])
    monkeypatch.setattr(ContextProxy, "headers", through_proxy)
    app = open_page("/live")
    assert "Read-only" in text_of(app)
    assert [button_of(app, x).disabled for x in ("Evaluate", "Start optimization")] == [True, True]


def test_a_refusal_names_the_pages_fields_and_not_our_flags():
    assert in_words_of_the_page("give another --name") == "give another “Name”"
    assert in_words_of_the_page("profile with: ncu --set full").endswith("--set full")
