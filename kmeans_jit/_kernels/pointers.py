"""What compiled code needs in place of allocating and of linking: views, addresses and calls."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from .vectors import Typed, primitive


@primitive
def carve(_: Any, scratch: Any, count: Any, dtype: Any) -> Typed:
    """Cut a cache-line-aligned array off the front of some bytes. Returns it and the rest."""
    part = types.Array(dtype.dtype, 1, "C")
    pair = types.Tuple([part, scratch])

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        def view(kind: Any, offset: Any, length: Any) -> Any:
            array = context.make_array(kind)(context, builder)
            data = builder.bitcast(builder.gep(whole.data, [offset]), array.data.type)
            size = intp(kind.dtype.bitwidth // 8)
            context.populate_array(
                array, data=data, shape=[length], strides=[size], itemsize=size, meminfo=None
            )
            return array._getvalue()

        intp = args[1].type
        whole = context.make_array(scratch)(context, builder, args[0])
        start = builder.and_(builder.neg(builder.ptrtoint(whole.data, intp)), intp(63))
        stop = builder.add(start, builder.mul(args[1], intp(part.dtype.bitwidth // 8)))
        with cgutils.if_unlikely(builder, builder.icmp_signed(">", stop, whole.nitems)):
            context.call_conv.return_user_exc(builder, IndexError, ("scratch is too small",))
        views = [view(part, start, args[1]), view(scratch, stop, builder.sub(whole.nitems, stop))]
        return context.make_tuple(builder, pair, views)

    return pair(scratch, types.intp, dtype), emit


@primitive
def shaped(_: Any, flat: Any, line: Any) -> Typed:
    """A flat array as a matrix with lines of this length."""
    kind = flat.copy(ndim=2)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        source = context.make_array(flat)(context, builder, args[0])
        array, size = context.make_array(kind)(context, builder), source.itemsize
        shape, strides = (
            [builder.udiv(source.nitems, args[1]), args[1]],
            [builder.mul(args[1], size), size],
        )
        context.populate_array(
            array, data=source.data, shape=shape, strides=strides, itemsize=size, meminfo=None
        )
        return array._getvalue()

    return kind(flat, types.intp), emit


@primitive
def claim(_: Any, counter: Any) -> Typed:
    """Atomically take the next number from `counter[0]`."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        data = context.make_array(counter)(context, builder, args[0]).data
        one = context.get_constant(counter.dtype, 1)
        return builder.atomic_rmw("add", data, one, "monotonic")

    return counter.dtype(counter), emit


class Pointer(types.Opaque):
    """What `address_of` gives, for the function that is to follow it."""

    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"Pointer({target})")


register_model(Pointer)(models.OpaqueModel)


@primitive
def address_of(_: Any, value: Any) -> Typed:
    """The address of a copy of any value, good until the calling function returns."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.ptrtoint(cgutils.alloca_once_value(builder, args[0]), cgutils.intp_t)

    return types.intp(value), emit


@primitive
def follow(_: Any, pointer: Any) -> Typed:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        target = context.get_value_type(pointer.target)
        return builder.load(builder.bitcast(args[0], target.as_pointer()))

    return pointer.target(pointer), emit


FAILED = -(2**62)


@primitive
def call_at(_: Any, address: Any, arguments: Any) -> Typed:
    """Call the function that Numba compiled for exactly these types. It gives an int, or FAILED."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        convention, kinds = context.call_conv, tuple(arguments)
        function = builder.inttoptr(
            args[0], convention.get_function_type(types.int64, kinds).as_pointer()
        )
        values = cgutils.unpack_tuple(builder, args[1])
        status, result = convention.call_function(builder, function, types.int64, kinds, values)
        return builder.select(status.is_error, result.type(FAILED), result)

    return types.int64(types.intp, arguments), emit
