"""Hardware features: which devices have each, and the marks that using it leaves in compiled code.

A comment, a name or code that the compiler drops leaves none.
"""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Feature:
    name: str
    architectures: range
    """The architectures that have it, where 90 is sm_90."""
    sass: str = ""
    ptx: str = ""
    host: str = ""
    """Its pattern in g++'s own form of the host code, after the first optimizations."""
    works_under_mig: bool = True

    def is_on(self, architecture: int, *, mig: bool) -> bool:
        return architecture in self.architectures and (self.works_under_mig or not mig)


def _since(architecture: int) -> range:
    return range(architecture, 1000)


FEATURES = (
    Feature("TMA", _since(90), sass=r"\bU(?:BLK|TMA)(?:CP|RED|PF|LDG|STG|REDG)\b"),
    Feature("Distributed shared memory", _since(90), ptx=r"\bmapa(?=\.)"),
    # Later devices for desktops have the intrinsics, but take several instructions for each.
    Feature("DPX", range(90, 110), sass=r"\bVI(?:ADDMNMX|MNMX3|MNMX\S*(?:RELU|16x2))"),
    Feature(
        "Thread-block clusters",
        _since(90),
        ptx=r"\.reqnctapercluster|\.explicitcluster|\bbarrier\.cluster",
        host=r"clusterDim\.[xyz] = (?![01];)[^;]+",
    ),
    Feature(
        "L2 persistence",
        _since(80),
        # The number is the policy that `annotated_ptr` makes of `persisting`: 0x14F0000000000000.
        ptx=r"L2::evict_last|\b1508705875169116160\b",
        host=r"\bhitProp = 2",
        works_under_mig=False,
    ),
    Feature(
        "Cooperative launch",
        _since(60),
        host=r"\bcu(?:da)?LaunchCooperativeKernel(?= \()|\bcooperative = (?!0;)[^;]+",
    ),
)


def features_in(sass: str, ptx: str, host: str) -> dict[str, str]:
    """The evidence for each that is used, by its name."""
    texts = {
        "SASS": _without_remarks(sass),
        "PTX": _without_remarks(ptx),
        "host code": _without_remarks(host),
    }
    found: dict[str, str] = {}
    for feature in FEATURES:
        patterns = feature.sass, feature.ptx, feature.host
        for (where, text), pattern in zip(texts.items(), patterns, strict=True):
            if pattern and (mark := re.search(pattern, text)):
                found.setdefault(feature.name, f"{mark[0]} in its {where}")
    return found


def _without_remarks(code: str) -> str:
    return re.sub(r'"(?:\\.|[^"\\\n])*"|//.*|/\*.*?\*/', "", code)
