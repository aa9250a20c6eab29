"""Counts a call's device work again, in a process that never loads the library's host code."""

import copy
from dataclasses import replace

from verification.cuda.call import Call, Output, Result
from verification.cuda.runner import Runner

_TRACE = "trace"
_SPARE_TRACE_BYTES, _COPIES_OF_THE_INPUTS = 4 * 2**20, 4


def recorded(call: Call) -> Call:
    """The same call, with one more output: a trace of its allocations, copies and launches."""
    inputs = sum(len(each) for each in call.arguments if isinstance(each, bytes))
    trace = Output(_TRACE, (_SPARE_TRACE_BYTES + _COPIES_OF_THE_INPUTS * inputs) // 4)
    observers = {**call.observers, "TraceRecorder": str(len(call.arguments))}
    return replace(call, arguments=[*call.arguments, trace], observers=observers)


def replayed(emulator: Runner, call: Call, result: Result, output: str) -> Result | None:
    """What the observers of `call` see in the trace of `result`.

    None unless that work leaves the named output in device memory, so a trace cannot omit work.
    """
    trace, wanted = result.outputs[_TRACE], result.outputs[output]
    if (length := int.from_bytes(trace[:8], "little")) > len(trace):
        return None
    alone = copy.copy(emulator)
    alone.callee = emulator.runtime[0]
    replay = replace(
        call,
        function="replay_trace",
        arguments=[trace[:length], length, wanted, len(wanted)],
        observers={**call.observers, "TraceReplayer": ""},
    )
    (again,) = alone.run([replay])
    return again if isinstance(again, Result) and again.returned == 1 else None
