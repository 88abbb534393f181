"""The few vector operations that LLVM does not find by itself.

They are written as portable LLVM IR, which becomes AVX, SSE or NEON as the machine allows. None
checks its bounds.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

LANES = 64  # classes scored at once: eight AVX registers, enough to hide the latency of an FMA
LINE = 16  # four-byte values in a cache line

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


def _repeat(builder: Any, scalar: Any) -> Any:
    single = builder.insert_element(_FLOATS(None), scalar, _I32(0))
    return builder.shuffle_vector(single, single, ir.VectorType(_I32, LANES)(None))


@intrinsic
def zero_lanes(_: Any) -> Any:
    """Lanes that are all zero."""
    return _LANES(), lambda *_: _FLOATS(None)


@intrinsic
def multiply_add(_: Any, array: Any, at: Any, factor: Any, total: Any) -> Any:
    """`array.flat[at : at + LANES] * factor + total`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        loaded = builder.load(_address(context, builder, signature, args, _FLOATS), align=4)
        product = builder.fmul(loaded, _repeat(builder, args[2]), flags=["contract"])
        return builder.fadd(product, args[3], flags=["contract"])

    return _LANES(array, types.intp, types.float32, _LANES), generate


@intrinsic
def store_lanes(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    """`array.flat[at : at + LANES] = lanes`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, _FLOATS), align=4)

    return types.void(array, types.intp, _LANES), generate


@intrinsic
def any_above(_: Any, array: Any, at: Any, floor: Any) -> Any:
    """Whether any of `array.flat[at : at + LANES]` is over `floor`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        loaded = builder.load(_address(context, builder, signature, args, _FLOATS), align=4)
        flags = builder.fcmp_ordered(">", loaded, _repeat(builder, args[2]))
        bits = builder.bitcast(flags, ir.IntType(LANES))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(array, types.intp, types.float32), generate


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Start loading `array.flat[at]` into the cache."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, _I32(0), _I32(3), _I32(1)])  # a read, of data, to keep

    return types.void(array, types.intp), generate
