"""An estimate, as `check --profile` prints it."""

from collections.abc import Iterator

from verification.estimate.words import Estimate, duration, headline, hints_of, parts_of

_LINES_SHOWN, _LEAST_SHARE = 6, 0.02
_HEADINGS = "line", "estimate", "instructions", "lanes", "sectors (fewest)", "wavefronts (fewest)"


def describe_estimate(estimate: Estimate) -> str:
    rows = [headline(estimate)]
    for kernel, summary in zip(estimate["kernels"], parts_of(estimate), strict=False):
        table = [_HEADINGS, *_costliest_lines(kernel)]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        rows += ["", summary + "; from sampled blocks" * kernel["sampled"]]
        rows += ("  " + "  ".join(map(str.rjust, row, widths)) for row in table)
    hints = [f"hint: {each}" for each in hints_of(estimate)]
    return "\n".join([*rows, *[""] * bool(hints), *hints])


def _costliest_lines(kernel: Estimate) -> Iterator[tuple[str, ...]]:
    lines = sorted(kernel["lines"], key=lambda each: -each["estimated_microseconds"])
    least = _LEAST_SHARE * lines[0]["estimated_microseconds"]
    for line in (x for x in lines[:_LINES_SHOWN] if x["estimated_microseconds"] >= least):
        counts = (
            f"{line[name]:,} ({line[f'ideal_{name}']:,})" if line[name] else ""
            for name in ("global_sectors", "shared_wavefronts")
        )
        where = "{file}:{line}".format(**line) if line["line"] else "in a library"
        time, instructions = duration(line["estimated_microseconds"]), line["warp_instructions"]
        yield where, time, f"{instructions:,}", f"{line['active_lanes']:.3g}", *counts
