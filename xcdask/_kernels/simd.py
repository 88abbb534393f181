"""Vectors in registers, for the loops that LLVM does not vectorise by itself.

They take `+`, `-`, `*` and `/`, with each other or with a scalar. A comparison gives a uint64 with
a bit for each lane. All is portable LLVM IR, which becomes AVX, SSE or NEON as the machine allows.
Nothing checks its bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from .._utils.sizes import BYTE_LANES, LANES, LINE

_BIT, _I32 = ir.IntType(1), ir.IntType(32)


def line_aligned(make: Callable[..., np.ndarray], n_rows: int, n_columns: int) -> np.ndarray:
    """A float32 matrix from `np.zeros` or `np.empty` that starts on a cache line."""
    padded = make(n_rows * n_columns + LINE, "f4")
    skip = -padded.ctypes.data // 4 % LINE
    return padded[skip : skip + n_rows * n_columns].reshape(n_rows, n_columns)


class _Lanes(types.Type):
    """So many values, held in registers."""

    def __init__(self, width: int, dtype: Any) -> None:
        super().__init__(f"Lanes{width}{dtype}")
        self.width, self.dtype, self.is_float = width, dtype, isinstance(dtype, types.Float)
        floats = {types.float32: ir.FloatType(), types.float64: ir.DoubleType()}
        self.vector = ir.VectorType(floats.get(dtype, ir.IntType(dtype.bitwidth)), width)


_LINE, _SHORTS = _Lanes(LINE, types.float32), _Lanes(BYTE_LANES, types.int16)


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, numba_type.vector)


def _lanes_among(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, _Lanes)), None)


def _address(context: Any, builder: Any, signature: Any, args: Any, pointee: Any) -> Any:
    """The address of `args[0].flat[args[1]]`."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), pointee.as_pointer())


def _load(context: Any, builder: Any, signature: Any, args: Any, lanes: _Lanes) -> Any:
    return builder.load(_address(context, builder, signature, args, lanes.vector), align=1)


def _operand(context: Any, builder: Any, signature: Any, args: Any, at: int, lanes: _Lanes) -> Any:
    """An argument as these lanes. A scalar is repeated."""
    if signature.args[at] == lanes:
        return args[at]
    scalar = context.cast(builder, args[at], signature.args[at], lanes.dtype)
    single = builder.insert_element(lanes.vector(None), scalar, _I32(0))
    return builder.shuffle_vector(single, single, ir.VectorType(_I32, lanes.width)(None))


def _define(operation: Any, instruction: str) -> None:
    """Give lanes an operator: an instruction for floats, or a comparison for any."""

    def typer(one: Any, other: Any) -> Any:
        lanes = _lanes_among(one, other)
        return lanes if lanes is None or instruction.isalpha() else types.uint64

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = _lanes_among(*signature.args)
        both = [_operand(context, builder, signature, args, at, lanes) for at in (0, 1)]
        if instruction.isalpha():
            return getattr(builder, instruction)(*both, flags=["contract"])
        compare = builder.fcmp_unordered if instruction == "!=" else builder.fcmp_ordered
        flags = (compare if lanes.is_float else builder.icmp_signed)(instruction, *both)
        return builder.zext(builder.bitcast(flags, ir.IntType(lanes.width)), ir.IntType(64))

    type_callable(operation)(lambda _: typer)
    for kinds in (_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes):
        lower_builtin(operation, *kinds)(generate)


_INSTRUCTIONS = {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}
for _name, _instruction in (_INSTRUCTIONS | {"lt": "<", "le": "<=", "gt": ">", "ne": "!="}).items():
    _define(getattr(operator, _name), _instruction)


def _zeros(lanes: _Lanes) -> Any:
    return intrinsic(lambda _: (lanes(), lambda *_: lanes.vector(None)))


def _loader(width: int) -> Any:
    def load(_: Any, array: Any, at: Any) -> Any:
        lanes = _Lanes(width, array.dtype)
        return lanes(array, types.intp), lambda *site: _load(*site, lanes)  # type: ignore[call-arg]

    return intrinsic(load)


def _reducer(combine: Callable[[Any, Any, Any], Any]) -> Any:
    def generate(_: Any, builder: Any, signature: Any, args: Any) -> Any:
        (lanes,), width = args, signature.args[0].width
        while width := width // 2:
            halves = [ir.VectorType(_I32, width)([*range(at, at + width)]) for at in (0, width)]
            lanes = combine(builder, *(builder.shuffle_vector(lanes, lanes, h) for h in halves))
        return builder.extract_element(lanes, _I32(0))

    return intrinsic(lambda _, lanes: (lanes.dtype(lanes), generate))


zero_line, zero_tile, zero_shorts = map(_zeros, (_LINE, _Lanes(LANES, types.float32), _SHORTS))
load_line, load_tile = _loader(LINE), _loader(LANES)  # so many of `array.flat`, from a place on
lane_sum = _reducer(lambda builder, low, high: builder.fadd(low, high))
greatest = _reducer(lambda b, low, high: b.select(b.fcmp_ordered(">", low, high), low, high))


@intrinsic
def store_lanes(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    """`array.flat[at : at + len(lanes)] = lanes`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, lanes.vector), align=4)

    return types.void(array, types.intp, lanes), generate


@intrinsic
def where(_: Any, bits: Any, chosen: Any, otherwise: Any) -> Any:
    """The first in the lanes whose bits are set, and else the second. Two scalars give a line."""
    lanes = _lanes_among(chosen, otherwise, _LINE)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        flags = builder.trunc(args[0], ir.IntType(lanes.width))
        both = (_operand(context, builder, signature, args, at, lanes) for at in (1, 2))
        return builder.select(builder.bitcast(flags, ir.VectorType(_BIT, lanes.width)), *both)

    return lanes(types.uint64, chosen, otherwise), generate


@intrinsic
def widened(_: Any, lanes: Any) -> Any:
    """As float64."""
    wide = _Lanes(lanes.width, types.float64)
    return wide(lanes), lambda _, builder, __, args: builder.fpext(args[0], wide.vector)


@intrinsic
def multiply_add_bytes(_: Any, array: Any, at: Any, factor: Any, total: Any) -> Any:
    """`bytes * factor // 256 + total`, for BYTE_LANES int8 values: the even ones, then the odd."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        half, count = _Lanes(LANES, types.int16), LANES
        pairs = _load(context, builder, signature, args, half)
        short, wide = half.vector, ir.VectorType(_I32, count)
        factors = builder.sext(_operand(context, builder, signature, args, 2, half), wide)
        halves = builder.shl(pairs, short([8] * count)), builder.and_(pairs, short([-256] * count))
        # The upper half of a 16-bit product is one instruction.
        products = (builder.mul(builder.sext(each, wide), factors) for each in halves)
        even, odd = (builder.trunc(builder.lshr(p, wide([16] * count)), short) for p in products)
        order = ir.VectorType(_I32, BYTE_LANES)([*range(BYTE_LANES)])
        return builder.add(builder.shuffle_vector(even, odd, order), args[3])

    return _SHORTS(array, types.intp, types.int16, _SHORTS), generate


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set."""
    return types.int64(types.uint64), lambda _, builder, __, args: builder.cttz(args[0], _BIT(1))


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Start loading `array.flat[at]` into the cache."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, _I32(0), _I32(3), _I32(1)])  # a read, of data, to keep

    return types.void(array, types.intp), generate
