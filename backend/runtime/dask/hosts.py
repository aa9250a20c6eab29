"""Reads a cluster's hosts for the sampler, through one worker on each."""

from collections import Counter
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from backend.runtime.dask.connection import ask_each, connect
from backend.telemetry.reader import Snapshot

_ANSWER_SECONDS = 2


class ClusterHosts:
    def __init__(self, address: str) -> None:
        self.name = address
        self._client: Any = None

    def read(self, local_time: float) -> list[Snapshot]:
        if self._client is None or self._client.status != "running":
            self.close()
            self._client = connect(self.name)

        from backend.runtime.dask import dask_worker

        addresses = sorted(self._client.nthreads())
        counts = Counter(urlsplit(each).hostname for each in addresses)
        one_each = list({urlsplit(each).hostname: each for each in addresses}.values())
        answers = ask_each(self._client, one_each, _ANSWER_SECONDS, dask_worker.read_host)
        return [
            replace(snapshot, workers=counts[urlsplit(address).hostname])
            for address, snapshot in answers.items()
            if isinstance(snapshot, Snapshot)
        ]

    def close(self) -> None:
        client, self._client = self._client, None
        if client:
            client.close()
