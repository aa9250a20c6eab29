"""Asks workers something, each on its own, so that one that hangs holds up no other."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from distributed import Client

_AT_ONCE = 128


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
