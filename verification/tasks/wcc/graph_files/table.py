"""How the lines of an edge list divide into columns, and which two hold an edge's ends."""

import re
from dataclasses import dataclass

from verification.tasks.wcc.graph_files.pairs import NUMBER, Rows
from verification.tasks.wcc.graph_files.source import COMMENT_MARK, IGNORED_LINE, MAX_LINE, Line

BLANKS = " "
# Commas come late because they are decimal marks too.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "pipes", ",": "commas", BLANKS: "blanks"}
# NetworkX writes an edge's attributes in braces.
_ENCLOSED = r'(?>"[^"\n]*+")++|\{.*\}'
# A quote must close right after the number, or `"1,200"` would be read as two ids.
_QUOTABLE_ID = rf"""(?>"(?={NUMBER}")|'(?={NUMBER}'))?+({NUMBER})["']?+"""
_REMARK = rf"[ \t]++{COMMENT_MARK}.*+"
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


def split(text: str, separator: str) -> list[str]:
    """The line's fields, without quotes, a comment at the end, or empty fields at the end."""
    text = re.sub(rf"({_ENCLOSED})|(?<![ \t]){_REMARK}", r"\1", text)
    if separator == BLANKS:
        found = re.findall(_field(separator), text)
    else:
        found = re.findall(rf"({_field(separator)}){re.escape(separator)}", text + separator)
    fields = [field.strip(" \t\"'") for field in found]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def separators_of(text: str) -> list[str]:
    """The separators that divide the line, likeliest first."""
    return [separator for separator in _SEPARATORS if len(split(text, separator)) > 1]


def is_number(field: str) -> bool:
    return re.fullmatch(NUMBER, field) is not None


@dataclass(frozen=True)
class Table:
    separator: str
    width: int
    ends: Ends = (0, 1)
    has_header: bool = False

    @property
    def rows(self) -> Rows:
        blanks = self.separator == BLANKS
        pad = "" if blanks else f"{_padding(self.separator)}*+"
        gap = r"[ \t]++" if blanks else re.escape(self.separator)
        field = _field(self.separator)
        vertex = f"{pad}{_QUOTABLE_ID}{pad}"
        needed = self.ends[1] + 1
        leading = gap.join(vertex if column in self.ends else field for column in range(needed))
        trailing = f"(?:{gap}{field}){{{self._widths[0] - needed},{self._widths[-1] - needed}}}"
        indent = r"[ \t]*+" if blanks else ""
        edge = rf"{indent}{leading}{trailing}(?:[ \t,;|]*+|[ \t]*+{COMMENT_MARK}.*+)"
        if self.ends[0] == 0:
            return Rows(edge, self._explain)
        # With a label in front, `#f00,1,2` may be an edge or a comment, so it is taken for neither.
        ungrouped = edge.replace(f"({NUMBER})", NUMBER)
        return Rows(
            rf"(?![ \t]*+{COMMENT_MARK}){edge}",
            self._explain,
            rf"(?!{ungrouped}(?m:$)){IGNORED_LINE}",
        )

    @property
    def _widths(self) -> range:
        """Rows of any length would let an adjacency list pass for an edge list."""
        needed = self.ends[1] + 1
        if self.has_header:
            # Between blanks, nothing shows which field is the missing one.
            shifts = self.separator == BLANKS and needed > 2
            return range(self.width if shifts else needed, self.width + 1)
        return range(2, 4) if self.width <= 3 else range(self.width, self.width + 1)

    def _explain(self, line: Line) -> str:
        if len(line.text) > MAX_LINE:
            return f"expected one edge a line, found {line}"
        fields = split(line.text, self.separator)
        if re.match(COMMENT_MARK, line.text):
            return (
                f"{line} may be an edge or a comment; delete it, or put its first field in quotes"
            )
        if len(fields) == 1 and separators_of(line.text):
            name = _SEPARATORS.get(self.separator, repr(self.separator))
            return f"expected two vertex ids separated by {name}, found {line}"
        if len(fields) < 2 or len(fields) in self._widths:
            hint = (
                "; ids are whole numbers in plain digits, or all are names"
                if len(fields) > 1
                else ""
            )
            return f"expected two vertex ids, found {line}{hint}"
        model = "the header" if self.has_header else "the first edge"
        return f"expected one edge in {self.width} columns like {model}, found {line}"


def _padding(separator: str) -> str:
    return "[ ]" if separator == "\t" else r"[ \t]"


def _field(separator: str) -> str:
    if separator == BLANKS:
        return rf'(?>{_ENCLOSED}|[^ \t\n"]++)'
    pad = _padding(separator)
    return rf'(?>{pad}*+(?:{_ENCLOSED}){pad}*+|(?!{pad}*+")[^{re.escape(separator)}\n]*+)'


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
