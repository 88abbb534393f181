"""The few vector operations that LLVM does not find by itself.

They are written as portable LLVM IR, which becomes AVX, SSE or NEON as the machine allows. None
checks its bounds.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from .._utils.sizes import BYTE_LANES, LANES, LINE

_I32 = ir.IntType(32)
_NOT_ZERO = ir.IntType(1)(1)


def line_aligned(make: Callable[..., np.ndarray], n_rows: int, n_columns: int) -> np.ndarray:
    """A float32 matrix from `np.zeros` or `np.empty` that starts on a cache line."""
    padded = make(n_rows * n_columns + LINE, "f4")
    skip = -padded.ctypes.data // 4 % LINE
    return padded[skip : skip + n_rows * n_columns].reshape(n_rows, n_columns)


class _Lanes(types.Type):
    """So many values, held in registers."""

    def __init__(self, width: int, element: Any) -> None:
        super().__init__(f"Lanes{width}{element}")
        self.vector = ir.VectorType(element, width)


_TILE, _LINE = _Lanes(LANES, ir.FloatType()), _Lanes(LINE, ir.FloatType())
_SHORTS, _SHORT_TILE = _Lanes(BYTE_LANES, ir.IntType(16)), _Lanes(LANES, ir.IntType(16))


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, numba_type.vector)


def _address(context: Any, builder: Any, signature: Any, args: Any, pointee: Any) -> Any:
    """The address of `args[0].flat[args[1]]`."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), pointee.as_pointer())


def _load(context: Any, builder: Any, signature: Any, args: Any, lanes: _Lanes) -> Any:
    return builder.load(_address(context, builder, signature, args, lanes.vector), align=1)


def _repeat(builder: Any, scalar: Any, lanes: _Lanes) -> Any:
    single = builder.insert_element(lanes.vector(None), scalar, _I32(0))
    return builder.shuffle_vector(single, single, ir.VectorType(_I32, lanes.vector.count)(None))


@intrinsic
def zero_lanes(_: Any) -> Any:
    """LANES zeros."""
    return _TILE(), lambda *_: _TILE.vector(None)


@intrinsic
def load_line(_: Any, array: Any, at: Any) -> Any:
    """`array.flat[at : at + LINE]`."""
    return _LINE(array, types.intp), lambda *site: _load(*site, _LINE)  # type: ignore[call-arg]


@intrinsic
def multiply_add(_: Any, array: Any, at: Any, factor: Any, total: Any) -> Any:
    """`array.flat[at : at + len(total)] * factor + total`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        loaded = _load(context, builder, signature, args, total)
        product = builder.fmul(loaded, _repeat(builder, args[2], total), flags=["contract"])
        return builder.fadd(product, args[3], flags=["contract"])

    return total(array, types.intp, types.float32, total), generate


@intrinsic
def store_lanes(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    """`array.flat[at : at + len(lanes)] = lanes`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, lanes.vector), align=4)

    return types.void(array, types.intp, lanes), generate


@intrinsic
def zero_shorts(_: Any) -> Any:
    """BYTE_LANES int16 zeros."""
    return _SHORTS(), lambda *_: _SHORTS.vector(None)


@intrinsic
def multiply_add_bytes(_: Any, array: Any, at: Any, factor: Any, total: Any) -> Any:
    """`bytes * factor // 256 + total`, for BYTE_LANES int8 values: the even ones, then the odd."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs, count = _load(context, builder, signature, args, _SHORT_TILE), LANES
        short, wide = _SHORT_TILE.vector, ir.VectorType(_I32, count)
        factors = builder.sext(_repeat(builder, args[2], _SHORT_TILE), wide)
        halves = builder.shl(pairs, short([8] * count)), builder.and_(pairs, short([-256] * count))
        # The upper half of a 16-bit product is one instruction.
        products = (builder.mul(builder.sext(half, wide), factors) for half in halves)
        even, odd = (builder.trunc(builder.lshr(p, wide([16] * count)), short) for p in products)
        order = ir.VectorType(_I32, BYTE_LANES)([*range(BYTE_LANES)])
        return builder.add(builder.shuffle_vector(even, odd, order), args[3])

    return _SHORTS(array, types.intp, types.int16, _SHORTS), generate


@intrinsic
def below(_: Any, array: Any, at: Any, limit: Any) -> Any:
    """A bit for each of the int16 `array.flat[at : at + LANES]`, set if it is under `limit`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        loaded = _load(context, builder, signature, args, _SHORT_TILE)
        flags = builder.icmp_signed("<", loaded, _repeat(builder, args[2], _SHORT_TILE))
        return builder.bitcast(flags, ir.IntType(LANES))

    return types.uint64(array, types.intp, types.int16), generate


@intrinsic
def above(_: Any, array: Any, at: Any, floor: Any) -> Any:
    """A bit for each of `array.flat[at : at + LANES]`, set if it is over `floor`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        loaded = _load(context, builder, signature, args, _TILE)
        flags = builder.fcmp_ordered(">", loaded, _repeat(builder, args[2], _TILE))
        return builder.bitcast(flags, ir.IntType(LANES))

    return types.uint64(array, types.intp, types.float32), generate


@intrinsic
def greatest(_: Any, array: Any, at: Any) -> Any:
    """The greatest of `array.flat[at : at + LANES]`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes, width = _load(context, builder, signature, args, _TILE), LANES
        while width := width // 2:
            halves = [ir.VectorType(_I32, width)([*range(at, at + width)]) for at in (0, width)]
            low, high = (builder.shuffle_vector(lanes, lanes, half) for half in halves)
            lanes = builder.select(builder.fcmp_ordered(">", low, high), low, high)
        return builder.extract_element(lanes, _I32(0))

    return types.float32(array, types.intp), generate


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set."""
    return types.int64(types.uint64), lambda _, builder, __, args: builder.cttz(args[0], _NOT_ZERO)


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Start loading `array.flat[at]` into the cache."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, _I32(0), _I32(3), _I32(1)])  # a read, of data, to keep

    return types.void(array, types.intp), generate
