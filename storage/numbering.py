"""Numbers that are never used twice, so that no link or cache can mistake one row for another."""

from typing import Any

from sqlalchemy import BigInteger, literal_column
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement


class NextNumber(FunctionElement[int]):
    type = BigInteger()
    inherit_cache = True

    def __init__(self, table: str) -> None:
        super().__init__(literal_column(table))


@compiles(NextNumber, "sqlite")
def _past_the_deleted(element: NextNumber, *_: Any, **__: Any) -> str:
    """Where this is NULL, SQLite takes one more than the table's highest."""
    highest = f"(SELECT coalesce(max(id), 0) FROM {element.clauses})"
    wanted = f"name = '{element.clauses}' AND number > {highest}"
    return f"(SELECT number + 1 FROM last_numbers WHERE {wanted})"


@compiles(NextNumber, "postgresql")
def _from_the_sequence(element: NextNumber, *_: Any, **__: Any) -> str:
    return f"nextval(pg_get_serial_sequence('{element.clauses}', 'id'))"
