"""A function's registers and local memory, and its operands as C expressions.

In the C code, `t` is the thread and `r` its frame. A register whose value must outlast a stop lives
in the frame, and any other is a C variable.
"""

import re
import struct
from collections.abc import Collection, Mapping
from collections.abc import Set as AbstractSet

from verification.cuda.ptx.registers import RegisterUse, registers_in
from verification.cuda.ptx.syntax import (
    Address,
    Function,
    Negated,
    Number,
    Operand,
    Register,
    Symbol,
    UnsupportedError,
    Variable,
    bits_of,
)
from verification.emulator.layout import Layout, packed

_BY_AXIS = {
    "%tid": "t->tid",
    "%ntid": "grid.ntid",
    "%ctaid": "t->position->ctaid",
    "%nctaid": "grid.nctaid",
    "%clusterid": "t->position->clusterid",
    "%nclusterid": "grid.nclusterid",
    "%cluster_ctaid": "t->position->cluster_ctaid",
    "%cluster_nctaid": "grid.cluster_nctaid",
}
_SPECIAL_REGISTERS = {
    **{f"{name}.{axis}": f"{value}.{axis}" for name, value in _BY_AXIS.items() for axis in "xyz"},
    **dict.fromkeys(("%clock", "%clock64", "%globaltimer", "%globaltimer_lo"), "read_clock(t)"),
    "%laneid": "t->laneid",
    "%warpid": "t->warpid",
    "%nwarpid": "64",
    "%smid": "t->position->smid",
    "%nsmid": "grid.nsmid",
    "%cluster_ctarank": "t->position->cluster_ctarank",
    "%cluster_nctarank": "grid.cluster_nctarank",
    "%is_explicit_cluster": "grid.is_explicit_cluster",
    "%dynamic_smem_size": "grid.dynamic_smem_size",
    "%lanemask_eq": "(1u << t->laneid)",
    "%lanemask_lt": "((1u << t->laneid) - 1)",
    "%lanemask_le": "((2u << t->laneid) - 1)",
    "%lanemask_gt": "(~1u << t->laneid)",
    "%lanemask_ge": "(~0u << t->laneid)",
    "%envreg1": "(grid.workspace >> 32)",
    "%envreg2": "grid.workspace",
    "%gridid": "1",
    "%total_smem_size": "(grid.shared[0].offset + grid.dynamic_smem_size)",
    "%reserved_smem_offset_1": "(SHARED_ADDRESS(RESERVED_SHARED_SLOT) + 16)",
    "WARP_SZ": "32",
}


def c_type(type_name: str) -> str:
    return "bool" if type_name == "pred" else type_name.replace("b", "u")


def literal(number: Number, type_name: str) -> int:
    """The bits of a number where a value of this type is wanted."""
    value, width = number.value, bits_of(type_name)
    wants_float = type_name[0] == "f" or isinstance(value, float)
    if wants_float and number.float_bits != width:
        if number.float_bits:
            packed_bits = int(value).to_bytes(number.float_bits // 8, "little")
            (value,) = struct.unpack("<f" if number.float_bits == 32 else "<d", packed_bits)
        return int.from_bytes(struct.pack("<f" if width == 32 else "<d", value), "little")
    return int(value) % (1 << width)


class Frame:
    def __init__(self, function: Function, layout: Layout, use: RegisterUse) -> None:
        self.layout, self.use, self.checks = layout, use, layout.checks
        self.shadows: Mapping[Register, Register] = {}
        self.exact_shadows: AbstractSet[Register] = set()
        self.matrix_operands = 0
        self.is_kernel = function.is_kernel
        self.kernel_parameters, _ = packed(function.parameters if function.is_kernel else ())
        passed = [] if function.is_kernel else [*function.results, *function.parameters]
        # Arrays come last, so that running off the end of one is noticed.
        inner = (each for space in ("param", "local") for each in _in_space(function, space))
        self.locals, self.local_bytes = packed([*passed, *inner])
        self.written_offset = -(-self.local_bytes // 16) * 16
        self._numbers: dict[Register, int] = {}

    def finish(self, body: str, lasting: Collection[Register], loops: int) -> tuple[str, str]:
        """The frame as a C structure, and the body with each register in its place."""
        lasting = {*lasting, *(self.shadows[each] for each in lasting if each in self.shadows)}
        by_size = sorted(self._numbers.items(), key=lambda item: -bits_of(item[0].type))
        fields, variables = (
            "".join(f" u{bits_of(x.type)} r{n};" for x, n in by_size if (x in lasting) == is_field)
            for is_field in (True, False)
        )
        names = [f"{'r->' * (x in lasting)}r{number}" for x, number in self._numbers.items()]
        local_bytes = 2 * self.written_offset if self.checks else self.local_bytes
        arrays = f"Loop loops[{loops}]; Value matrix[{self.matrix_operands}];"
        local = f"_Alignas(16) u8 local[{local_bytes}];"
        structure = f"struct {{ Frame frame; {arrays}{fields} u8 carry; {local} }}"
        return structure, variables + re.sub(r"@(\d+)", lambda found: names[int(found[1])], body)

    def field(self, register: Register) -> str:
        """A placeholder, until `finish` knows where the register lives."""
        return f"@{self._numbers.setdefault(register, len(self._numbers))}"

    def undefined(self, operand: Operand) -> str:
        shadows = (self.shadows.get(each) for each in registers_in(operand))
        return " | ".join(map(self.field, filter(None, shadows))) or "0"

    def write_undefined(self, operand: Operand, mask: str) -> str:
        shadow = isinstance(operand, Register) and self.shadows.get(operand)
        return f"{self.field(shadow)} = {mask};" if shadow else ""

    def bits(self, operand: Operand, type_name: str) -> str:
        match operand:
            case Register():
                return self.field(operand)
            case Number():
                return f"{literal(operand, type_name):#x}ull"
            case Negated(predicate):
                return f"!{self.bits(predicate, type_name)}"
            case Address(base, offset):
                return f"((u64){self.bits(base, 'u64')} + {offset}ll)"
            case Symbol(name) if name in _SPECIAL_REGISTERS:
                return _SPECIAL_REGISTERS[name]
            case Variable() if operand in self.locals:
                return f"(r->frame.local_base + {self.locals[operand]})"
            case Variable() if operand in self.kernel_parameters:
                return f"(PARAMETER_WINDOW + {self.kernel_parameters[operand]})"
        return self.layout.address_of(operand)

    def read(self, operand: Operand, type_name: str) -> str:
        bits = self.bits(operand, type_name)
        return f"as_{type_name}({bits})" if type_name[0] == "f" else f"({c_type(type_name)}){bits}"

    def write(self, operand: Operand, type_name: str, value: str) -> str:
        """A wider register gets the value extended, as its type says."""
        convert = f"bits_of_{type_name}" if type_name[0] == "f" else f"({c_type(type_name)})"
        if operand in (Symbol("_"), Number(0)):  # The latter stands for a shadow that is not kept.
            return f"(void)({value});"
        if not isinstance(operand, Register):
            raise UnsupportedError("a result that is not a register")
        return f"{self.field(operand)} = {convert}({value});"

    def pointer_to(self, variable: Operand) -> str | None:
        """A C pointer to a parameter that is named outright, which needs no check."""
        if not isinstance(variable, Variable) or variable.space != "param":
            return None
        if variable in self.kernel_parameters:
            return f"(grid.parameters + {self.kernel_parameters[variable]})"
        return f"(r->local + {self.locals[variable]})"


def _in_space(function: Function, space: str) -> list[Variable]:
    return [each for each in function.variables if each.space == space]
