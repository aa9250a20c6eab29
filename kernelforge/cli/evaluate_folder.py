"""`eval PROBLEMS/ CANDIDATES/`: a whole run, on every core."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from backend.service.request import Request
from backend.tasks.operators import suite
from backend.tasks.operators.run_folder import Pair, kernelbench_results, pairs_of
from kernelforge._text import plain
from kernelforge.ci.baseline import name_of
from kernelforge.ci.case import Case
from kernelforge.cli import fast_p
from kernelforge.cli.batch import Submission, judge_all
from kernelforge.cli.output import check_writable, print_json, print_table, write_whole
from verification.tasks.operators.fast_p import Standing


def evaluate_folder(
    problems: Path,
    candidates: Path,
    settings: Mapping[str, object],
    *,
    plot: Path | None,
    results: Path | None,
    as_json: bool,
) -> list[Case]:
    """A problem with no candidate, or none that could be judged, still counts among all."""
    files = suite.problems_in(problems)
    checked = Request("evaluate", str(files[0]), settings)  # Bad flags are refused at once.
    suite.refuse_unknown_sizes([*map(str, files)], settings)
    for flag, path in (("--plot", plot), ("--results", results)):
        if path:
            check_writable(path, flag)
    pairs = pairs_of(files, candidates)
    identity = problems.resolve(), candidates.resolve(), sorted(checked.settings.items())
    judged = judge_all([_submission_of(each, settings) for each in pairs], identity)
    outcomes = dict(zip(pairs, judged, strict=True))

    rows: list[dict[str, Any]] = [
        {"problem": x.problem.stem, "sample": x.sample, **outcomes[x].case.facts} for x in pairs
    ]
    standings = [_standing([x for x in rows if x["problem"] == each.stem]) for each in files]
    if as_json:
        unjudged = sum(not each.is_evaluated for each in standings)
        print_json(
            {"results": rows, "fast_p": fast_p.fast_p_of(standings), "not_evaluated": unjudged}
        )
    else:
        cells = ((x["problem"], x["status"], plain(x["message"])[:120]) for x in rows)
        print_table(("problem", "status", "message"), cells)
        fast_p.print_fast_p(standings)
    if plot:
        fast_p.plot_fast_p(standings, plot)
    if results:
        verdicts = {pair: verdict for pair in pairs if (verdict := outcomes[pair].verdict)}
        write_whole(results, kernelbench_results(verdicts))
    return [each.case for each in judged]


def _submission_of(pair: Pair, settings: Mapping[str, object]) -> Submission:
    def request() -> Request:
        sized = suite.with_own_sizes(str(pair.problem), settings)
        return Request("evaluate", str(pair.problem), sized).with_file(pair.candidate)

    name = name_of({"problem": pair.problem.stem, "sample": pair.sample})
    return Submission(name, pair.candidate or pair.problem, request if pair.candidate else None)


def _standing(samples: Sequence[Mapping[str, Any]]) -> Standing:
    """Of the problem's best sample."""
    speedups = [each["metrics"].get("speedup") for each in samples if each["status"] == "correct"]
    is_open = any(each["status"] in ("not_evaluated", "unreadable") for each in samples)
    fastest = max(filter(None, speedups), default=None)
    return Standing(bool(speedups), fastest, is_evaluated=bool(speedups) or not is_open)
