"""Translates a PTX module into C: its functions, and the tables that describe them."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping

from verification.cuda.ptx.syntax import Address, Function, Module, Number, Variable, bits_of
from verification.emulator.frame import literal
from verification.emulator.function import FunctionTranslator, c_string
from verification.emulator.layout import Layout, packed
from verification.emulator.operation import Site

_MOST_THREADS = 1024
_DYNAMIC_ALIGNMENT = 1024  # That of the widest swizzle.


def translate(
    module: Module, registers: Mapping[str, int], imported_calls: Iterable[str], *, checks: bool
) -> str:
    """`registers` is each kernel's count from ptxas; `imported_calls` are the host code's.

    With `checks`, it tracks unwritten values, and a thread runs on until it must wait. Otherwise
    a thread can be stopped before every access.
    """
    layout, sites = Layout(module, checks=checks), list[Site]()
    code, descriptions = [], []
    for number, function in enumerate(module.functions.values()):
        translator = FunctionTranslator(function, layout, sites)
        code.append(translator.translate(f"function{number}"))
        fields = _description(function, translator, f"function{number}")
        if function.is_kernel:
            count = registers.get(function.name.partition("$unit")[0], 0)
            fields |= _kernel_description(function, layout, count)
        descriptions.append("{" + ", ".join(f".{k} = {v}" for k, v in fields.items()) + "}")

    variables = (f"{{{c_string(v.name)}, {v.size}, {int(v.managed)}}}" for v in layout.globals)
    return "\n".join([
        '#include "kernels.h"',
        f"static Variable variables[] = {_listed(variables)};",
        *code,
        "static void initialize_variables(void) {",
        *(line for variable in layout.globals for line in _initializers(variable, layout)),
        "}",
        f"static const Function functions[] = {_listed(descriptions)};",
        f"static const Site sites[] = {_listed(map(_site, sites))};",
        f"const Module module = {{functions, {len(descriptions)}, variables, "
        f"{len(layout.globals)}, {module.architecture}, {int(checks)}, "
        f"{int(layout.has_flat_shared)}, initialize_variables, sites}};",
        *map(_fallback, imported_calls),
    ])  # fmt: skip


def _listed(items: Iterable[str]) -> str:
    return "{" + ",\n".join([*items, "{0}"]) + "}"  # C has no empty arrays.


def _site(site: Site) -> str:
    place = f"{c_string(site.place.file)}, {site.place.line}" if site.place else "0, 0"
    opcode = c_string(site.opcode) if site.opcode else 0
    use = f"{int(site.is_used)}, {int(site.decides)}, {int(site.is_in_library)}"
    cost = [*site.cost[:-1], json.dumps(site.cost.mix)] if site.cost else []
    profiled = ", ".join(map(str, [site.form.upper(), site.next_word, *cost]))
    return (
        f"{{{place}, {site.ordering.upper()}, {site.scope.upper()}, {opcode}, {use}, {profiled}}}"
    )


def _spans(offsets: Mapping[Variable, int], variables: Iterable[Variable]) -> Iterator[str]:
    return (f"{{{offsets[each]}, {each.size}}}" for each in variables)


def _description(
    function: Function, translator: FunctionTranslator, name: str
) -> dict[str, object]:
    frame = translator.frame
    offsets = frame.kernel_parameters if function.is_kernel else frame.locals
    return {
        "name": c_string(function.name),
        "resume": name,
        "entry": translator.entry,
        "frame_bytes": f"sizeof({name}_frame)",
        "local": f"{{__builtin_offsetof({name}_frame, local), {frame.local_bytes}}}",
        "result": next(_spans(offsets, function.results), "{0}"),
        "parameters": f"(const Span[]){_listed(_spans(offsets, function.parameters))}",
        "parameter_count": len(function.parameters),
    }


def _kernel_description(kernel: Function, layout: Layout, registers: int) -> dict[str, object]:
    offsets, size = packed(layout.shared_variables_of(kernel))
    slots = {
        layout.shared_slots[v]: f"{at}, {v.size}, {c_string(v.name)}" for v, at in offsets.items()
    }
    slots[0] = f"{-(-size // _DYNAMIC_ALIGNMENT) * _DYNAMIC_ALIGNMENT}"
    shared = ", ".join(f"[{slot}] = {{{fields}}}" for slot, fields in slots.items())
    bound = kernel.directives.get("maxntid") or kernel.directives.get("reqntid") or [_MOST_THREADS]
    cluster = [*kernel.directives.get("reqnctapercluster", [0]), 1, 1][:3]
    return {
        "shared": f"(const SharedVariable[]){{{shared}}}",
        "shared_slots": max(slots) + 1,
        "shared_bytes": -(-size // 16) * 16,
        "registers": registers,
        "most_threads": min(math.prod(bound), _MOST_THREADS),
        "cluster": "{" + ", ".join(map(str, cluster)) + "}",
    }


def _initializers(variable: Variable, layout: Layout) -> Iterator[str]:
    target, width = f"variables[{layout.globals[variable]}].bytes", bits_of(variable.type) // 8
    data = b"".join(
        (literal(each, variable.type) if isinstance(each, Number) else 0).to_bytes(width, "little")
        for each in variable.initial
    )
    if data:
        escaped = "".join(f"\\{byte:o}" for byte in data)
        yield f'__builtin_memcpy({target}, "{escaped}", {len(data)});'
    for index, each in enumerate(variable.initial):
        if not isinstance(each, Number):
            base, offset = (each.base, each.offset) if isinstance(each, Address) else (each, 0)
            yield f"((u64*){target})[{index}] = {layout.address_of(base)} + {offset}ll;"


def _fallback(name: str) -> str:
    """Where the runtime has the function, the linker takes that one."""
    attributes = '__attribute__((weak, visibility("default")))'
    if name.startswith("__cudaRegisterLinkedBinary"):
        return f"{attributes} void {name}(void* all) {{ register_linked_unit(all); }}"
    return f"{attributes} void {name}(void) {{ unsupported_call({c_string(f'the call {name}')}); }}"
