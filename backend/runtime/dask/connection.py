"""Which cluster a job uses, and how to connect. Certificates come from Dask's configuration."""

import importlib.util
import logging
import os
import re
import warnings
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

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


if TYPE_CHECKING:
    from distributed import Client

_CONNECT_SECONDS, _AT_ONCE = 5, 128


def require_dask() -> None:
    if not importlib.util.find_spec("distributed"):
        hint = 'In the checkout: pip install ".[cluster]"'
        raise ClusterError(f"a cluster needs dask and distributed. {hint}")


def connect(address: str) -> "Client":
    require_dask()

    from distributed import Client

    # Dask prints a traceback for each error that it also raises.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL + 1)
    warnings.filterwarnings("ignore", "Sending large graph")
    is_file = address.endswith(".json")
    if is_file and not Path(address).is_file():  # Dask would wait for it.
        raise ClusterError(f"there is no scheduler file {address}")
    place = {"scheduler_file" if is_file else "address": address}
    try:
        return Client(**place, name="kernelforge", timeout=_CONNECT_SECONDS, set_as_default=False)
    except Exception as error:
        cause = error.__cause__ or error
        if address.startswith("tls") and isinstance(error, TypeError):
            cause = ClusterError("Dask's TLS settings name no certificates; see docs/machines.md")
        raise ClusterError(f"cannot reach the cluster at {address}: {cause}") from None


def ask_each(
    client: "Client", addresses: Collection[str], seconds: float, function: Any, *arguments: object
) -> dict[str, Any]:
    """An error is an answer too. One that stays silent gets a `TimeoutError`."""

    def ask(address: str) -> Any:
        patience = {"on_error": "return", "callback_timeout": seconds}
        try:
            return client.run(function, *arguments, workers=[address], **patience)[address]
        except Exception as error:
            return error

    with ThreadPoolExecutor(_AT_ONCE) as threads:
        return dict(zip(addresses, threads.map(ask, addresses), strict=True))
