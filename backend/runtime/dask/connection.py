"""Connects to a scheduler. Certificates come from Dask's own configuration."""

import importlib.util
import logging
import warnings
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

from backend.runtime.dask.options import ClusterError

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
