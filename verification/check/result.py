"""What a check found, as data and as a compiler would print it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from enum import StrEnum, auto
from typing import Any, Self

from verification.cuda.ptx.syntax import Place
from verification.emulator.findings import Finding

_LONGEST_QUOTE = 200


class CheckStatus(StrEnum):
    CLEAN = auto()
    """It ran to its end with no error. There may be warnings."""
    FAULTY = auto()
    BUILD_ERROR = auto()
    TIMEOUT = auto()
    NOT_EVALUATED = auto()


@dataclass(frozen=True)
class CheckResult:
    status: CheckStatus
    message: str
    findings: Sequence[Finding] = ()
    output: str = ""
    """What the program printed; or the compiler, if it did not build."""
    exit_code: int | None = None
    """None unless the program ended by itself."""
    notes: Sequence[str] = ()
    """What was skipped, or cannot be trusted."""
    quotes: Mapping[Place, str] = field(default_factory=dict)
    """The source at each finding's places."""
    estimate: Mapping[str, Any] | None = None
    """With `profile`: the kernels and their lines, the estimated time, and the hints."""

    def to_dict(self) -> dict[str, Any]:
        """As `--json` prints it."""
        findings = [each.to_dict() for each in self.findings]
        facts = {"status": self.status.value, "message": self.message, "findings": findings}
        rest = {"output": self.output, "exit_code": self.exit_code, "notes": [*self.notes]}
        return {**facts, **rest, **(self.estimate or {})}

    def to_json(self) -> bytes:
        """As it is stored."""
        whole = {"findings": [*map(asdict, self.findings)], "quotes": [*self.quotes.items()]}
        return json.dumps(vars(self) | whole).encode()

    @classmethod
    def from_json(cls, stored: bytes) -> Self:
        data = json.loads(stored)
        data["findings"] = [
            Finding(**each | {"places": [Place(*place) for place in each["places"]]})
            for each in data["findings"]
        ]
        data["quotes"] = {Place(*place): text for place, text in data["quotes"]}
        return cls(**data | {"status": CheckStatus(data["status"])})

    def describe(self, finding: Finding) -> str:
        return "\n".join(self._rows(finding))

    def _rows(self, finding: Finding) -> Iterator[str]:
        where = "{}:{}: ".format(*finding.places[0]) if finding.places else ""
        times = f", {finding.count:,} times" * (finding.count > 1)
        yield f"{where}{finding.severity}: {finding.summary} [{finding.kind}{times}]"
        last = None
        for place, label in zip(finding.places, finding.labels, strict=True):
            code = self.quotes.get(place, "").expandtabs(4).rstrip()[:_LONGEST_QUOTE]
            if last and place.file != last.file:
                yield f"{place.file}:{place.line}:"
            if place != last:
                yield f"{place.line:5} | {code}"
            indent = len(code) - len(code.lstrip())
            yield f"      | {' ' * indent}^ {label}".rstrip()
            last = place
        yield from (f"      = note: {each}" for each in (finding.reason,) if each)
        yield from (f"      = help: {each}" for each in (finding.remedy,) if each)
