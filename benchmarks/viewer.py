"""A visitor with no browser. Real ones draw on their own machines, and cost the server this."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import ClientConnection, connect


class Viewer:
    def __init__(self, line: ClientConnection, address: str) -> None:
        self._line, self._page_hash = line, ""
        self._page, _, self._query = address.partition("?")
        self._intervals: dict[str, float] = {}
        self.refreshes: defaultdict[str, list[float]] = defaultdict(list)
        """How long each live part took, time after time."""
        self.errors: list[str] = []
        self.loading_seconds = self._run("")

    def watch(self, ending: threading.Event) -> None:
        due: dict[str, float] = {}
        while self._intervals:
            due = {x: due.get(x, time.monotonic() + every) for x, every in self._intervals.items()}
            part = min(due, key=due.__getitem__)
            if ending.wait(max(due[part] - time.monotonic(), 0)):
                return
            due[part] = max(due[part] + self._intervals[part], time.monotonic())
            self.refreshes[part].append(self._run(part))

    def _run(self, part: str) -> float:
        request, started = BackMsg(), time.perf_counter()
        state = request.rerun_script
        state.page_name, state.page_script_hash = self._page, self._page_hash
        state.query_string, state.fragment_id, state.is_auto_rerun = self._query, part, bool(part)
        self._line.send(request.SerializeToString())
        while not self._hear(ForwardMsg.FromString(self._line.recv(120, decode=False))):
            continue
        return time.perf_counter() - started

    def _hear(self, message: ForwardMsg) -> bool:
        """Returns whether the run has ended."""
        match message.WhichOneof("type"):
            case "navigation":  # The whole page is running.
                self._intervals = {}
                self._page_hash = message.navigation.page_script_hash
            case "page_info_changed":
                self._query = message.page_info_changed.query_string
            case "auto_rerun":
                self._intervals[message.auto_rerun.fragment_id] = message.auto_rerun.interval
            case "delta" if message.delta.new_element.HasField("exception"):
                self.errors.append(message.delta.new_element.exception.message)
            case "script_finished":
                return bool(message.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN)
        return False


@contextmanager
def watching(url: str, addresses: Sequence[str]) -> Iterator[list[Viewer]]:
    """One for each address, such as `live?job=3`."""
    stream, ending = f"{url.replace('http', 'ws')}/_stcore/stream", threading.Event()
    with ExitStack() as lines:
        viewers = [
            Viewer(lines.enter_context(connect(stream, max_size=None, proxy=None)), each)
            for each in addresses
        ]
        threads = [threading.Thread(target=each.watch, args=(ending,)) for each in viewers]
        for thread in threads:
            thread.start()
        try:
            yield viewers
        finally:
            ending.set()
            for thread in threads:
                thread.join()
    assert not any(each.errors for each in viewers), [each.errors for each in viewers]
