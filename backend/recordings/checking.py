"""Checks the rows of a recording, which may come from anybody."""

import functools
from collections.abc import Iterable
from types import GenericAlias
from typing import Annotated, Any, Literal, NotRequired

from pydantic import AfterValidator, ConfigDict, Field, FiniteFloat, TypeAdapter, with_config
from typing_extensions import TypedDict

from storage.queries.journal import storable
from storage.records import SampleTexts
from storage.transfer.exporting import TABLES, Row, RowBatch
from verification.core.candidate import Candidate
from verification.core.verdict import STAGE_NAMES, Verdict
from verification.estimate.report import COUNTERS

_TYPES: dict[type, Any] = {
    int: Annotated[int, Field(ge=0, lt=2**63)],
    float: Annotated[FiniteFloat, Field(gt=-1e18, lt=1e18)],
    str: Annotated[str, AfterValidator(storable)],
    bool: bool,
}
_VERDICT = TypeAdapter(Verdict)


@with_config(ConfigDict(extra="allow"))
class _Completion(TypedDict):
    text: Any
    message: Any
    reward: FiniteFloat | None
    status: Literal[
        "correct",
        "incorrect",
        "build_error",
        "runtime_error",
        "timeout",
        "not_evaluated",
        "no_code",
    ]
    candidate: int | None


class _Kernel(TypedDict):
    symbol: str
    name: str


class _Family(TypedDict):
    family: str
    graphs: int
    faults: int
    unchecked: int


_Amount = Annotated[FiniteFloat, Field(ge=0)]
_Positive = Annotated[FiniteFloat, Field(gt=0)]


def _record(**fields: Any) -> Any:
    return TypedDict("record", fields)  # type: ignore[operator]


def _list_of(**fields: Any) -> Any:
    return GenericAlias(list, _record(**fields))


_PART = {"name": str, "estimated_microseconds": _Positive, "bound_by": str}
_COUNTS = dict.fromkeys(COUNTERS, _Amount)
_Estimate = _record(
    estimated_for=str,
    estimated_microseconds=_Amount,
    bound_by=str,
    kernels=_list_of(
        **_PART,
        **_COUNTS,
        **dict.fromkeys(("launches", "blocks", "threads", "registers", "dram_bytes"), _Amount),
        **dict.fromkeys(("achieved_occupancy", "l1_hit_rate", "l2_hit_rate"), _Amount),
        limits=Annotated[dict[str, _Amount], Field(min_length=1)],
        depends_on_values=bool,
        lines=_list_of(file=str, line=int, estimated_microseconds=_Amount, **_COUNTS),
    ),
    other_work=_list_of(**_PART, count=int),
    hints=_list_of(file=str | None, line=int | None, message=str, saves_microseconds=_Amount),
    roofline=_record(
        **dict.fromkeys(
            ("bytes_per_second", "instructions", "fp32_flops", "tensor_flops"), _Positive
        )
    ),
)
_COUNTED = ("warp_instructions", "divergence", "memory_sectors", "atomics", "launches")
_MEASURED = (
    "cycles",
    "modelled_cost",
    "estimated_microseconds",
    "call_microseconds",
    "relative_time",
    "speedup",
)
_SHOWN: dict[str, TypeAdapter[Any]] = {
    **dict.fromkeys((*_COUNTED, *_MEASURED, "max_diff", "mean_diff"), TypeAdapter(FiniteFloat)),
    "slot_use": TypeAdapter(dict[str, Annotated[float, Field(ge=0, le=1)]]),
    "kernels": TypeAdapter(list[_Kernel]),
    "estimate": TypeAdapter(_Estimate),
    "races": TypeAdapter(_list_of(places=_list_of(file=str, line=int))),
    "warnings": TypeAdapter(list[str]),
    "families": TypeAdapter(list[_Family]),
}
"""The metrics that pages show."""


def _verdict(data: dict[str, Any]) -> dict[str, Any]:
    verdict = _VERDICT.validate_python(data)
    if tuple(each.name for each in verdict.stages) != STAGE_NAMES:
        raise ValueError("a verdict has four stages")
    for name in (each for each in _SHOWN if verdict.metrics.get(each) is not None):
        _SHOWN[name].validate_python(verdict.metrics[name], strict=True)
    return verdict.to_dict()


def _texts(data: dict[str, Any]) -> dict[str, Any]:
    return vars(SampleTexts(**data))


_JSON: dict[str, Any] = {
    "candidates.files": dict[str, Any],
    "verdicts.data": Annotated[dict[str, Any], AfterValidator(_verdict)],
    "samples.texts": Annotated[dict[str, Any], AfterValidator(_texts)],
    "steps.metrics": dict[str, FiniteFloat],
    "steps.completions": list[_Completion],
}


def checked_rows(table: str, rows: object) -> list[Row]:
    """Raises `ValueError` or `TypeError`. A column that a later release added may be missing."""
    if table not in TABLES:
        raise ValueError(f"there is no table {table!r}")
    checked: list[Row] = _adapter(table).validate_python(rows)
    for row in checked if table == "candidates" else ():
        Candidate(row["entry"], row["files"])
        if not all(isinstance(each, str) for each in row["files"].values()):
            raise ValueError("a candidate's files are text")
    return [dict.fromkeys(TABLES[table].c.keys()) | row for row in checked]


def check_links(batches: Iterable[RowBatch]) -> None:
    """Raises `ValueError` unless each row comes after those that it names, and comes once."""
    links = {"candidate_id": "candidates", "run_id": "runs", "device_id": "devices"}
    known: set[tuple[object, ...]] = set()
    for table, row in ((batch.table, row) for batch in batches for row in batch.rows):
        for column, named in links.items():
            if row.get(column) is not None and (named, row[column]) not in known:
                raise ValueError(f"its {table} name {named} that it lacks")
        if table in (*links.values(), "samples"):
            key = (
                (table, row["attempt"], row["number"]) if table == "samples" else (table, row["id"])
            )
            if key in known:
                raise ValueError(f"one of its {table} comes twice")
            known.add(key)


@functools.cache
def _adapter(table: str) -> TypeAdapter[Any]:
    fields = {}
    for column in TABLES[table].c:
        plain = _TYPES.get(column.type.python_type, dict[str, Any])
        kind = _JSON.get(f"{table}.{column.name}", plain)
        fields[column.name] = NotRequired[kind | None] if column.nullable else kind
    rows: Any = list[TypedDict(table, fields)]  # type: ignore[misc, operator]
    return TypeAdapter(Annotated[rows, Field(min_length=1)])
