"""Which cluster a job uses."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass

from verification.core.errors import InputError
from verification.core.options import option

VARIABLE = "KERNELFORGE_CLUSTER"
OFF = "off"

_ADDRESS = re.compile(r"((tcp|tls|wss?)://)?([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}|.+\.json")


class ClusterError(InputError):
    pass


def checked_address(text: str) -> str:
    if text != OFF and not _ADDRESS.fullmatch(text):
        raise ClusterError(
            "a cluster is a Dask scheduler's address, such as tls://head:8786, or its "
            f"scheduler file; not {text!r}"
        )
    return os.path.abspath(text) if text.endswith(".json") else text  # noqa: PTH100


@dataclass(frozen=True)
class ClusterOptions:
    """Dask runs what a scheduler sends, so only a command line or the environment names one."""

    cluster: str | None = option(
        None,
        f"Evaluate on this Dask scheduler's workers, or `off`. Default: {VARIABLE}.",
        parse=checked_address,
        metavar="ADDRESS",
    )


def address_for(settings: Mapping[str, object]) -> str | None:
    given = str(settings.get("cluster") or os.environ.get(VARIABLE) or OFF).strip()
    return None if given == OFF else checked_address(given)
