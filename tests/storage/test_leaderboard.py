"""Who is ranked, under which name, and how the page shows it."""

import random
from html import unescape
from itertools import accumulate

import pytest

from backend.leaderboard import leaderboard_of, leads_of
from backend.runtime.options import plain_name
from dashboard.widgets.tables import as_csv
from tests.helpers import record
from tests.pages import charts_of, open_page, text_of
from verification.core.errors import InputError
from verification.core.verdict import Status

SCORED = "vliw", "10,256,16"
NAMES = ["<b>", "=1+1", "[a](http://x)", "Zoë & 李", *(f"team {n}" for n in range(16))]


def ranking(store, *workload):
    board = leaderboard_of(store, *workload or SCORED)
    return [(board.place_of(x), x.name, x.kind, x.result.objective) for x in board.entries]


@pytest.mark.slow
def test_a_board_of_twenty_names(store):
    chance = random.Random(1)
    given = list(
        zip(chance.sample(NAMES * 3, 60), chance.sample(range(900, 9000), 60), strict=True)
    )
    for name, cycles in given:
        record(store, cycles, author=name)
    best = sorted((min(x for who, x in given if who == name), name) for name in NAMES)
    assert ranking(store) == [(n, who, "person", x) for n, (x, who) in enumerate(best, 1)]
    leads = dict.fromkeys(accumulate((cycles for _, cycles in given), min))
    assert [each.result.objective for each in leads_of(store, *SCORED)] == [*leads]

    page = open_page("/leaderboard?task=vliw")
    (table,) = (each.proto.body for each in page.get("html") if '"ranking"' in each.proto.body)
    assert ("<b>" in table, "&lt;b&gt;" in table) == (False, True)
    assert sorted(NAMES, key=lambda name: unescape(table).index(f">{name}</a>")) == [
        x for _, x in best
    ]
    assert "not authenticated" in text_of(page)
    assert "<b>" not in str(charts_of(page))

    from dashboard.leaderboard.table import shown_at

    assert '"\'=1+1"' in as_csv(shown_at(*SCORED, 0).table)

    fastest = record(store, 5, author="late")
    assert shown_at(*SCORED, 1).leads[-1].result.candidate_id == fastest


def test_people_stand_beside_agents_the_search_and_models(store):
    record(store, 7, author="first")
    record(store, 6, author="First")
    record(store, 6, kind="agent", proposer="agent", author="a client")
    record(store, 5, kind="optimize", proposer="search")
    record(store, 4, kind="optimize", proposer="llm", model="org/coder")
    record(store, 3, kind="train", proposer="policy", name="run-1")
    record(store, 9)
    assert ranking(store) == [
        (1, "run-1", "trained model", 3),
        (2, "coder", "language model", 4),
        (3, "The search", "search", 5),
        (4, "First", "person", 6),
        (4, "a client", "agent", 6),
        (6, "Unnamed", "person", 9),
    ]


def test_only_what_stands_is_ranked_and_a_recheck_keeps_the_name(store):
    record(store, 9, author="a")
    wrong = record(store, 1, author="a", code="wrong")
    record(store, 2, author="b", replayed=True)
    record(
        store,
        kind="recheck",
        proposer="recheck",
        parent=wrong,
        code="wrong",
        status=Status.INCORRECT,
    )
    record(store, 3, kind="recheck", proposer="recheck", parent=1, variant="elsewhere")
    assert ranking(store) == [(1, "a", "person", 9)]
    assert [each.result.objective for each in leads_of(store, *SCORED)] == [9]
    assert ranking(store, "vliw", "elsewhere") == [(1, "a", "person", 3)]


def test_estimates_stand_apart_and_need_checked_counts(store):
    estimated, timed = ("wcc", "g on emulator, estimated for H100"), ("wcc", "g on NVIDIA H100")
    for name, value, (task, variant), metrics in (
        ("checked", 5, estimated, {"counts_checked_by": "replay"}),
        ("unchecked", 1, estimated, {}),
        ("timed", 9, timed, {}),
    ):
        record(store, value, author=name, task=task, variant=variant, metrics=metrics)
    assert [[x[1] for x in ranking(store, *each)] for each in (estimated, timed)] == [
        ["checked"],
        ["timed"],
    ]


@pytest.mark.parametrize("name", ["x" * 41, "a\N{RIGHT-TO-LEFT OVERRIDE}b", "a\0"])
def test_a_name_is_short_and_visible(name):
    with pytest.raises(InputError, match="a name may have"):
        plain_name(name)
