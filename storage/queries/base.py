"""What the classes that hold queries have in common."""

import functools
import importlib
import inspect
from collections.abc import Callable
from typing import Any

from sqlalchemy import Connection, Table

from storage.database import Database


class Queries:
    """A public method that loses its connection runs again, so it may write only once."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def __init_subclass__(cls) -> None:
        for name, member in list(vars(cls).items()):
            if inspect.isfunction(member) and not name.startswith("_"):
                setattr(cls, name, _riding_out(member))


def _riding_out(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def patient(self: Queries, *args: Any, **kwargs: Any) -> Any:
        return self._database.ride_out(lambda: method(self, *args, **kwargs))

    return patient


def upsert(connection: Connection, table: Table) -> Any:
    """An insert that can be told what to do on a conflict."""
    return importlib.import_module(f"sqlalchemy.dialects.{connection.dialect.name}").insert(table)
