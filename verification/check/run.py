"""Builds a program, runs it on the emulator in the sandbox, and says what came of it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil

from verification.check.build import Executable, build_program
from verification.check.options import CheckOptions
from verification.check.places import Places
from verification.check.program import Program
from verification.check.result import CheckResult, CheckStatus
from verification.core.errors import NotEvaluatedError
from verification.cuda.cache import CompileCache
from verification.cuda.compile import CompileError
from verification.cuda.ptx.syntax import Place
from verification.cuda.runner import objects_in
from verification.cuda.toolchain import find_toolchain
from verification.emulator.findings import findings_in
from verification.estimate.counts import NoEstimateError
from verification.estimate.gpus import GPUS, GpuModel
from verification.estimate.profiler import OBSERVER, Emulated, estimate_from, observer_settings
from verification.estimate.words import caveats_of
from verification.sandbox import Breach, Limits, Outcome, SandboxError, confinement, run_sandboxed
from verification.sandbox.limits import MEGABYTE

MOST_MEMORY_BYTES = 8192 * MEGABYTE

_KEPT_OUTPUT_BYTES = MEGABYTE
_GRACE_SECONDS = 10  # The program ends itself at its time limit, and says what it was doing.
_PROFILED_INSTRUCTIONS, _INSTRUCTIONS_A_SECOND = 150_000_000, 30_000_000
_LINKS = ".kernelforge-links"


def check_program(program: Program, options: CheckOptions, cache_folder: Path) -> CheckResult:
    try:
        executable = build_program(program, options.arch, CompileCache(cache_folder))
        limits = _limits(options)
        ran = _run(program, executable, options, limits)
        result = _result(program, executable, ran, limits)
    except CompileError as error:
        return CheckResult(CheckStatus.BUILD_ERROR, str(error), output=error.log)
    except (NotEvaluatedError, SandboxError, OSError) as error:
        return CheckResult(CheckStatus.NOT_EVALUATED, str(error))
    if options.profile:
        result = _with_estimate(result, program, executable, ran, GPUS[options.estimate_for])
    notes = [*result.notes, *["Races were not looked for"] * options.no_races]
    return replace(result, notes=notes + [confinement().detail] * (not confinement().active))


def _limits(options: CheckOptions) -> Limits:
    return Limits(
        seconds=options.seconds + _GRACE_SECONDS,
        memory_bytes=min(MOST_MEMORY_BYTES, psutil.virtual_memory().total * 3 // 4),
        disk_bytes=1024 * MEGABYTE,
        kept_output_bytes=_KEPT_OUTPUT_BYTES,
    )


def _run(
    program: Program, executable: Executable, options: CheckOptions, limits: Limits
) -> Outcome:
    readable, toolchain = program.surroundings.readable, find_toolchain()
    links = "".join(f"{name}\0{path}\0" for name, path in readable.items() if name != path)
    budgets = _PROFILED_INSTRUCTIONS, int(_INSTRUCTIONS_A_SECOND * options.seconds)
    profiler = f"\n{OBSERVER}:{observer_settings(GPUS[options.estimate_for], *budgets)}"
    observers = profiler * options.profile + "\nRaceDetector:" * (not options.no_races)
    settings = f"{options.seed} {options.seconds}{observers}"
    return run_sandboxed(
        [str(executable.path), *program.surroundings.arguments],
        {_LINKS: links.encode(errors="surrogateescape")},
        [*toolchain.paths, executable.path, executable.emulator, *map(Path, readable.values())],
        limits,
        environment=toolchain.environment | {"KERNELFORGE_CHECK": settings},
    )


def _result(program: Program, executable: Executable, ran: Outcome, limits: Limits) -> CheckResult:
    reports = list(objects_in(ran.result))
    places = Places(program, executable.path, ran.result.decode(errors="replace"))
    findings = findings_in(reports, places.locate, places.expand)
    notes = [places.expand(each["note"]) for each in reports if "note" in each]
    if len(ran.output.encode()) >= _KEPT_OUTPUT_BYTES:
        notes.append("Only the last megabyte of its output is kept")
    end = next((each for each in reversed(reports) if "ending" in each), None)
    status, ending = _ending(end, ran, limits, places, started=bool(reports))
    if errors := sum(each.severity == "error" for each in findings):
        notes += [f"It did not run to its end: {ending}"] * (not end or end["ending"] != "exit")
        status, ending = CheckStatus.FAULTY, _counted(errors, "error")
    elif status is CheckStatus.CLEAN and end and not end["launches"]:
        notes.append("It launched no kernel, so only its calls of CUDA were checked")
    warnings = len(findings) - errors
    is_counted = warnings and status in (CheckStatus.CLEAN, CheckStatus.FAULTY)
    has_exited = not ran.breach and ran.exit_code >= 0 and (not end or end["ending"] == "exit")
    return CheckResult(
        status,
        ending + (f", {_counted(warnings, 'warning')}" if is_counted else ""),
        findings,
        ran.output,
        ran.exit_code if has_exited else None,
        notes,
        places.quotes([place for each in findings for place in each.places]),
    )


def _with_estimate(
    result: CheckResult, program: Program, executable: Executable, ran: Outcome, gpu: GpuModel
) -> CheckResult:
    reports = list(objects_in(ran.result))
    spills = {each.symbol: each.spill_bytes for each in executable.kernels}
    emulated = Emulated(reports, lambda file, line: Place(program.shown(file), line), spills)
    files = {program.shown(name): text for name, text in program.files.items()}
    try:
        if not any(each.get("ending") == "exit" for each in reports):
            raise NoEstimateError("it did not run to its end")
        # Only kernels are of interest: a program's copies and allocations are mostly its set-up.
        own = emulated._replace(reports=[each for each in reports if "transfer" not in each])
        estimate = estimate_from([own], gpu, files)
    except NoEstimateError as error:
        return replace(result, notes=[*result.notes, f"There is no profile: {error}"])
    result = replace(result, estimate=estimate, notes=[*result.notes, *caveats_of(estimate)])
    if not any("skipped_blocks" in each for each in reports):
        return result
    skipped = "only sampled blocks of its large launches ran, so its output is wrong from there on"
    if result.status is CheckStatus.FAULTY:
        return replace(result, notes=[*result.notes, skipped.capitalize()])
    return replace(result, status=CheckStatus.NOT_EVALUATED, message=f"profiled, but {skipped}")


def _ending(
    end: Mapping[str, Any] | None, ran: Outcome, limits: Limits, places: Places, *, started: bool
) -> tuple[CheckStatus, str]:
    """The status and its reason, were there no errors."""
    if ran.breach is Breach.TIME:
        return CheckStatus.TIMEOUT, f"it {limits.describe(ran.breach)}"
    if ran.breach:
        advice = "; try a smaller size, or --no-races" * (ran.breach is Breach.MEMORY)
        return CheckStatus.NOT_EVALUATED, f"it {limits.describe(ran.breach)}, the limit{advice}"
    if not end:
        last_words = _last_line(ran.output) * (not started)
        return CheckStatus.NOT_EVALUATED, f"it {ran.ending} before it could be judged{last_words}"
    if end["ending"] == "exit":
        return CheckStatus.CLEAN, f"no error in {_counted(end['launches'], 'launch')}"
    place, message = places.locate(end["place"]), places.expand(end["message"])
    status = CheckStatus.TIMEOUT if end["ending"] == "timeout" else CheckStatus.NOT_EVALUATED
    return status, f"{place.file}, line {place.line}: {message}" if place else message


def _last_line(output: str) -> str:
    lines: Sequence[str] = output.strip().splitlines()
    return f": {lines[-1][-200:]}" if lines else ""


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun if number == 1 else re.sub('h$', 'he', noun) + 's'}"
