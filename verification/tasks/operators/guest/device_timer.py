"""Times a call by the GPU's own record of its kernels and copies, which comes from CUPTI."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

_FLUSHED_BYTES = 256 * 2**20
_LEAD_CYCLES = 1_000_000  # About half a millisecond.
# A process that has just been woken, and is being traced, launches far slower than in a batch.
_LEADS_OF_A_TRACED_CALL = 20


def flush_l2() -> None:
    torch.zeros(_FLUSHED_BYTES, dtype=torch.uint8, device="cuda")
    torch.cuda.synchronize()


def give_the_host_a_lead(calls: int) -> None:
    """The GPU spins while the host queues its launches, so that they then run with no gaps."""
    torch.cuda._sleep(_LEAD_CYCLES * calls)


class DeviceTimer:
    seconds: float | None = None
    """From the start of the first kernel or copy to the end of the last, on any stream."""

    @contextmanager
    def timing(self) -> Iterator[None]:
        profiler = torch.autograd.profiler.profile(
            use_device="cuda", use_cpu=False, use_kineto=True
        )
        flush_l2()
        with profiler:
            give_the_host_a_lead(_LEADS_OF_A_TRACED_CALL)
            yield
        on_device = torch.autograd.DeviceType.CUDA
        events = (x for x in profiler.kineto_results.events() if x.device_type() == on_device)
        spans = sorted((each.start_ns(), each.end_ns()) for each in events)[1:]  # Less the lead.
        self.seconds = (max(end for _, end in spans) - spans[0][0]) / 1e9 if spans else None
