"""The few vector operations that LLVM does not find by itself.

They are written as portable LLVM IR, which becomes AVX, SSE or NEON as the machine allows. None
checks its bounds.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 64  # classes scored at once: eight AVX registers, enough to hide the latency of an FMA
PROBE = 16  # list entries compared at once

_I32 = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)


class _Lanes(types.Type):
    """LANES float32 values, held in registers."""


_LANES = _Lanes("Lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _address(context: Any, builder: Any, signature: Any, args: Any, pointee: Any) -> Any:
    """The address of `args[0].flat[args[1]]`."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), pointee.as_pointer())


def _repeat(builder: Any, scalar: Any, vector: Any) -> Any:
    single = builder.insert_element(vector(None), scalar, _I32(0))
    return builder.shuffle_vector(single, single, ir.VectorType(_I32, vector.count)(None))


def _first_true(builder: Any, flags: Any) -> Any:
    bits = builder.bitcast(flags, ir.IntType(flags.type.count))
    return builder.zext(builder.cttz(bits, cgutils.false_bit), ir.IntType(64))


@intrinsic
def zero_lanes(_: Any) -> Any:
    """Lanes that are all zero."""
    return _LANES(), lambda *_: _FLOATS(None)


@intrinsic
def multiply_add(_: Any, array: Any, at: Any, factor: Any, total: Any) -> Any:
    """`array.flat[at : at + LANES] * factor + total`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        loaded = builder.load(_address(context, builder, signature, args, _FLOATS), align=4)
        product = builder.fmul(loaded, _repeat(builder, args[2], _FLOATS), flags=["contract"])
        return builder.fadd(product, args[3], flags=["contract"])

    return _LANES(array, types.intp, types.float32, _LANES), generate


@intrinsic
def store_lanes(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    """`array.flat[at : at + LANES] = lanes`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, _FLOATS), align=4)

    return types.void(array, types.intp, _LANES), generate


@intrinsic
def first_above(_: Any, array: Any, at: Any, floor: Any) -> Any:
    """The position of the first value over `floor` in `array[at : at + LANES]`, or LANES."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        loaded = builder.load(_address(context, builder, signature, args, _FLOATS), align=4)
        floors = _repeat(builder, args[2], _FLOATS)
        return _first_true(builder, builder.fcmp_ordered(">", loaded, floors))

    return types.intp(array, types.intp, types.float32), generate


@intrinsic
def first_equal(_: Any, array: Any, at: Any, wanted: Any) -> Any:
    """The position of `wanted` in the uint16 `array[at : at + PROBE]`, or PROBE."""
    shorts = ir.VectorType(ir.IntType(16), PROBE)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        loaded = builder.load(_address(context, builder, signature, args, shorts), align=2)
        repeated = _repeat(builder, args[2], shorts)
        return _first_true(builder, builder.icmp_unsigned("==", loaded, repeated))

    return types.intp(array, types.intp, types.uint16), generate


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Start loading `array.flat[at]` into the cache."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, _I32(0), _I32(3), _I32(1)])  # a read, of data, to keep

    return types.void(array, types.intp), generate
