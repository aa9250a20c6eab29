"""Which columns of an edge list hold the two ends, going by their names."""

import re

Ends = tuple[int, int]

_NOUN = "(?:node|vertex)?(?:id|idx|index)?"
# In order of trust: a file with `source` and `target` may have a `from` date as well.
_PAIRS = (
    ("source|src", "target|tgt|trg|dst|dest|destination"),
    ("from|origin", "to|dst|dest|destination"),
    ("u", "v"),
    ("(?:node|vertex|id|n|v)1", "(?:node|vertex|id|n|v)2"),
)
_NO_END = (
    "|unnamed0|(?:edge|row)?(?:id|idx|index|no|nr)|edge|key"
    "|w|weight|value|cost|length|distance|capacity|count|rating|sign"
    "|t|time|timestamp|date|year|label|type"
)


def named_ends(names: list[str]) -> Ends | None:
    """The columns that are called source and target, or the like."""
    for pair in _PAIRS:
        sources, targets = (_columns(f"{_NOUN}(?:{end}){_NOUN}", names) for end in pair)
        if len(sources) == len(targets) == 1:
            return min(*sources, *targets), max(*sources, *targets)
    return None


def remaining_ends(names: list[str]) -> Ends | None:
    """The two columns left once an index, a weight and so on are set aside."""
    aside = _columns(_NO_END, names) if len(names) > 2 else []
    left = [column for column in range(len(names)) if column not in aside]
    return (left[0], left[1]) if len(left) == 2 else None


def _columns(pattern: str, names: list[str]) -> list[int]:
    plain = (re.sub(r"[\W_]", "", name.lower()) for name in names)
    return [column for column, name in enumerate(plain) if re.fullmatch(pattern, name)]
