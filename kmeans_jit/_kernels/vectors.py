"""Portable SIMD vectors for Numba. This is the only module that writes LLVM IR.

No instruction of a particular processor is named. LLVM splits a vector that is wider than a
register, so the same code serves SSE, AVX2, AVX-512 and NEON.

Vectors support `+ - * / & | << >> < <= > == !=` with each other and with scalars. Loads and stores
take a flat index into a C-contiguous array of any rank. A `lanes` argument is a constant, or a
vector whose length to copy. A `dtype` argument is a type, or an array or vector of that type.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Emit = Callable[..., Any]
Typed = tuple[Any, Emit] | None

_config: Any = numba.config
_features = _config.CPU_FEATURES
_features = get_host_cpu_features() if _features is None else _features
# Two AVX-512 registers, two AVX2 registers or four NEON registers of float32.
TILE = 32 if "+avx512f" in _features else 16
# x86 multiplies and adds twice as many int16 as float32 in an instruction. NEON does not.
FAST_WORD_PRODUCTS = "+avx2" in _features

_I32 = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype} x {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def primitive(typer: Callable[..., Typed]) -> Any:
    return intrinsic(prefer_literal=True)(typer)


def _vector_of(dtype: Any, lanes: Any) -> Vector:
    return Vector(dtype, lanes.lanes if isinstance(lanes, Vector) else lanes.literal_value)


def _shuffle(builder: Any, a: Any, b: Any, order: Sequence[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_I32, len(order)), list(order)))


def _broadcast(context: Any, builder: Any, value: Any, source: Any, vector: Vector) -> Any:
    if isinstance(source, Vector):
        return value
    empty = ir.Constant(context.get_value_type(vector), None)
    lane = context.cast(builder, value, source, vector.dtype)
    return _shuffle(
        builder, builder.insert_element(empty, lane, _I32(0)), empty, [0] * vector.lanes
    )


def _operands(context: Any, builder: Any, kinds: Any, values: Any, vector: Vector) -> list[Any]:
    pairs = zip(values, kinds, strict=True)
    return [_broadcast(context, builder, value, kind, vector) for value, kind in pairs]


def _common(*kinds: Any) -> Any:
    """The one vector type among some vectors and scalars, or None."""
    vectors = {kind for kind in kinds if isinstance(kind, Vector)}
    return vectors.pop() if len(vectors) == 1 else None


def _call(builder: Any, name: str, vector: Vector, args: Sequence[Any], suffix: str = "") -> Any:
    lane = f"{'f' if vector.dtype in types.real_domain else 'i'}{vector.dtype.bitwidth}"
    signature = ir.FunctionType(args[-1].type, [arg.type for arg in args])
    name = f"llvm.{name}.v{vector.lanes}{lane}{suffix}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


# Memory


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, lanes: int) -> Any:
    fields = context.make_array(kind)(context, builder, array)
    if _config.BOUNDSCHECK:
        for lane in (index, builder.add(index, index.type(lanes - 1))):
            cgutils.do_boundscheck(context, builder, lane, fields.nitems)
            with builder.if_then(builder.icmp_signed("<", lane, lane.type(0))):
                context.call_conv.return_user_exc(builder, IndexError, ("negative index",))
    return builder.gep(fields.data, [index], inbounds=True)


def _load(context: Any, builder: Any, kind: Any, args: Any, vector: Vector) -> Any:
    address = _address(context, builder, kind, args[0], args[1], vector.lanes)
    pointer = builder.bitcast(address, context.get_value_type(vector).as_pointer())
    return builder.load(pointer, align=1)


@primitive
def load(_: Any, array: Any, index: Any, lanes: Any) -> Typed:
    vector = _vector_of(array.dtype, lanes)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _load(context, builder, array, args, vector)

    return vector(array, types.intp, lanes), emit


@primitive
def load_some(_: Any, array: Any, index: Any, count: Any) -> Typed:
    """Eight lanes: `count` elements, then zeros. Nothing past those elements is touched."""
    vector = Vector(array.dtype, 8)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        last = builder.sub(builder.add(args[1], args[2]), args[1].type(1))
        _address(context, builder, array, args[0], last, 1)  # for its bounds check
        zeros, places = context.get_value_type(vector)(None), Vector(types.int32, 8)
        limit = _broadcast(context, builder, args[2], types.intp, places)
        mask = builder.icmp_signed("<", limit.type(list(range(8))), limit)
        address = _address(context, builder, array, args[0], args[1], 1)
        operands = [builder.bitcast(address, zeros.type.as_pointer()), _I32(1), mask, zeros]
        return _call(builder, "masked.load", vector, operands, ".p0")

    return vector(array, types.intp, types.intp), emit


@primitive
def store(_: Any, array: Any, index: Any, vector: Any) -> Typed:
    """Store a vector, converted to the array's type."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        value = _convert(context, builder, args[2], vector, array.dtype)
        address = _address(context, builder, array, args[0], args[1], vector.lanes)
        builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=1)

    return types.void(array, types.intp, vector), emit


@primitive
def at(_: Any, array: Any, index: Any) -> Typed:
    """One element by flat index, without Numba's test for a negative one."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, args[0], args[1], 1))

    return array.dtype(array, types.intp), emit


@primitive
def put(_: Any, array: Any, index: Any, value: Any) -> Typed:
    """The store that goes with `at`."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, args[0], args[1], 1))

    return types.void(array, types.intp, array.dtype), emit


@primitive
def gather(_: Any, array: Any, indices: Any, first: Any, stride: Any, offset: Any) -> Typed:
    """The vector of `array[indices[first + lane] * stride + offset]`, for each lane of a tile."""
    vector = Vector(array.dtype, TILE)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        result = ir.Constant(context.get_value_type(vector), None)
        for lane in range(TILE):
            index = builder.load(
                _address(
                    context, builder, indices, args[1], builder.add(args[2], args[2].type(lane)), 1
                )
            )
            index = context.cast(builder, index, indices.dtype, types.intp)
            index = builder.add(builder.mul(index, args[3]), args[4])
            value = builder.load(_address(context, builder, array, args[0], index, 1))
            result = builder.insert_element(result, value, _I32(lane))
        return result

    return vector(array, indices, types.intp, types.intp, types.intp), emit


@primitive
def prefetch(_: Any, array: Any, index: Any) -> Typed:
    """Start fetching an element's cache line. An index out of range is harmless."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        signature = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(function, [address, _I32(0), _I32(3), _I32(1)])

    return types.void(array, types.intp), emit


# Making and converting vectors


@primitive
def splat(_: Any, scalar: Any, lanes: Any) -> Typed:
    vector = _vector_of(types.unliteral(scalar), lanes)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _broadcast(context, builder, args[0], vector.dtype, vector)

    return vector(vector.dtype, lanes), emit


@primitive
def splat_registers(_: Any, scalar: Any) -> Typed:
    """A splat that fills as many registers as a tile of float32 does."""
    vector = Vector(scalar, TILE * 32 // scalar.bitwidth)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _broadcast(context, builder, args[0], scalar, vector)

    return vector(scalar), emit


@primitive
def count_from(_: Any, first: Any, lanes: Any) -> Typed:
    """The vector `first, first + 1, ...`."""
    vector = _vector_of(types.unliteral(first), lanes)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        steps = ir.Constant(context.get_value_type(vector), list(range(vector.lanes)))
        return builder.add(_broadcast(context, builder, args[0], vector.dtype, vector), steps)

    return vector(vector.dtype, lanes), emit


@primitive
def width(_: Any, vector: Any) -> Typed:
    return types.intp(vector), lambda context, *_: context.get_constant(types.intp, vector.lanes)


@primitive
def item_size(_: Any, array: Any) -> Typed:
    """`array.itemsize`, as a constant that the compiler can fold."""
    size = array.dtype.bitwidth // 8
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, size)


def _convert(context: Any, builder: Any, value: Any, vector: Vector, dtype: Any) -> Any:
    source, target = vector.dtype, context.get_value_type(Vector(dtype, vector.lanes))
    if source == dtype:
        return value
    wider = dtype.bitwidth > source.bitwidth
    if source in types.real_domain:
        if dtype in types.real_domain:
            return (builder.fpext if wider else builder.fptrunc)(value, target)
        return builder.trunc(builder.fptosi(value, ir.VectorType(_I32, vector.lanes)), target)
    if dtype in types.real_domain:
        return (builder.sitofp if source.signed else builder.uitofp)(value, target)
    extend = builder.sext if source.signed else builder.zext
    return (extend if wider else builder.trunc)(value, target)


@primitive
def convert(_: Any, vector: Any, dtype: Any) -> Typed:
    """Convert each lane. Floats become integers by truncation, and must fit in int32."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _convert(context, builder, args[0], vector, dtype.dtype)

    return Vector(dtype.dtype, vector.lanes)(vector, dtype), emit


@primitive
def reinterpret(_: Any, vector: Any, dtype: Any) -> Typed:
    """The same bits, read as another type."""
    result = Vector(dtype.dtype, vector.lanes * vector.dtype.bitwidth // dtype.dtype.bitwidth)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(result))

    return result(vector, dtype), emit


@primitive
def wider_float(_: Any, a: Any, b: Any) -> Typed:
    """float64 if either array is, else float32."""
    dtype = types.float64 if types.float64 in (a.dtype, b.dtype) else types.float32
    return types.NumberClass(dtype)(a, b), lambda context, *_: context.get_dummy_value()


@primitive
def decode(_: Any, vector: Any) -> Typed:
    """The floats that stored row values stand for, exactly.

    Numba has no float16 on the CPU, so float16 rows arrive as their uint16 bits.
    """
    result = vector if vector.dtype in types.real_domain else Vector(types.float32, vector.lanes)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        if vector.dtype != types.uint16:
            return _convert(context, builder, args[0], vector, result.dtype)
        words, floats = ir.VectorType(_I32, vector.lanes), context.get_value_type(result)
        if "+f16c" in _features or "+neon" in _features:
            halves = builder.bitcast(args[0], ir.VectorType(ir.HalfType(), vector.lanes))
            return builder.fpext(halves, floats)
        moved = builder.shl(builder.sext(args[0], words), words(13))
        bits = builder.and_(moved, words(0x8FFFE000 - 2**32))  # sign, exponent and fraction
        finite = builder.fmul(builder.bitcast(bits, floats), floats(2.0**112))
        exponent = builder.and_(bits, words(0x0F800000))
        special = builder.icmp_unsigned("==", exponent, words(0x0F800000))
        return builder.select(special, floats(float("nan")), finite)

    return result(vector), emit


@primitive
def transpose(_: Any, vectors: Any) -> Typed:
    """Transpose a tuple of eight 8-lane vectors, in the three rounds that x86 does best."""
    rounds = [
        (1, [0, 8, 1, 9, 4, 12, 5, 13], 2),
        (2, [0, 1, 8, 9, 4, 5, 12, 13], 2),
        (4, [0, 1, 2, 3, 8, 9, 10, 11], 4),
    ]

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        rows = cgutils.unpack_tuple(builder, args[0])
        for apart, low, shift in rounds:
            for first in (i for i in range(8) if not i & apart):
                a, b = rows[first], rows[first + apart]
                rows[first] = _shuffle(builder, a, b, low)
                rows[first + apart] = _shuffle(builder, a, b, [lane + shift for lane in low])
        return context.make_tuple(builder, vectors, [rows[i] for i in (0, 2, 1, 3, 4, 6, 5, 7)])

    return vectors(vectors), emit


# Lane-wise arithmetic


def _compare(builder: Any, symbol: str, vector: Vector, a: Any, b: Any) -> Any:
    if vector.dtype in types.real_domain:
        return (builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered)(symbol, a, b)
    return (builder.icmp_signed if vector.dtype.signed else builder.icmp_unsigned)(symbol, a, b)


def _define_operator(function: Any, operate: Emit, *, gives_mask: bool = False) -> None:
    @type_callable(function)
    def typer(_: Any) -> Any:
        def result(a: Any, b: Any) -> Any:
            vector = _common(a, b)
            return Vector(types.boolean, vector.lanes) if vector and gives_mask else vector

        return result

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = _common(*signature.args)
        return operate(builder, vector, *_operands(context, builder, signature.args, args, vector))

    for operands in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(function, *operands)(emit)


def _instruction(on_floats: str, on_integers: str) -> Emit:
    def operate(builder: Any, vector: Vector, a: Any, b: Any) -> Any:
        return getattr(builder, on_floats if vector.dtype in types.real_domain else on_integers)(
            a, b
        )

    return operate


_add = _instruction("fadd", "add")


def _comparison(symbol: str) -> Emit:
    return lambda builder, vector, a, b: _compare(builder, symbol, vector, a, b)


def _choice(symbol: str) -> Emit:
    return lambda builder, vector, a, b: builder.select(
        _compare(builder, symbol, vector, a, b), a, b
    )


for _name, _on_floats, _on_integers in [
    ("add", "fadd", "add"),
    ("sub", "fsub", "sub"),
    ("mul", "fmul", "mul"),
    ("truediv", "fdiv", ""),
    ("and_", "", "and_"),
    ("or_", "", "or_"),
    ("lshift", "", "shl"),
    ("rshift", "", "ashr"),
]:
    _define_operator(getattr(operator, _name), _instruction(_on_floats, _on_integers))
for _name, _symbol in {
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "eq": "==",
    "ne": "!=",
}.items():
    _define_operator(getattr(operator, _name), _comparison(_symbol), gives_mask=True)


def _binary(operate: Emit) -> Any:
    def binary(_: Any, a: Any, b: Any) -> Typed:
        vector = _common(a, b)

        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            return operate(builder, vector, *_operands(context, builder, (a, b), args, vector))

        return vector(a, b), emit

    return primitive(binary)


# As on x86, these two give their second argument if either is NaN.
minimum = _binary(_choice("<"))
maximum = _binary(_choice(">"))
subtract_or_zero = _binary(lambda builder, vector, *args: _call(builder, "usub.sat", vector, args))


@primitive
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Typed:
    """`a * b + c`, fused where the processor can. Plain `*` and `+` are never fused."""
    vector = _common(a, b, c)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        operands = _operands(context, builder, (a, b, c), args, vector)
        return _call(builder, "fmuladd", vector, operands)

    return vector(a, b, c), emit


@primitive
def pack_words(_: Any, vector: Any) -> Typed:
    """The low 16 bits of each lane, two to a *word* of 32."""
    result = Vector(types.int32, vector.lanes // 2)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        halves = _convert(context, builder, args[0], vector, types.int16)
        return builder.bitcast(halves, context.get_value_type(result))

    return result(vector), emit


@primitive
def add_word_products(_: Any, a: Any, b: Any, sums: Any) -> Typed:
    """To each lane, add the dot product of the two int16 in a's word with the two in b's."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        lanes = 2 * sums.lanes
        halves, wide = ir.VectorType(ir.IntType(16), lanes), ir.VectorType(_I32, lanes)
        words = _operands(context, builder, (a, b), args[:2], sums)
        products = builder.mul(*(builder.sext(builder.bitcast(w, halves), wide) for w in words))
        even, odd = (_shuffle(builder, products, products, range(i, lanes, 2)) for i in (0, 1))
        return builder.add(args[2], builder.add(even, odd))

    return sums(a, b, sums), emit


@primitive
def square_root(_: Any, vector: Any) -> Typed:
    return vector(vector), lambda _, builder, __, args: _call(builder, "sqrt", vector, args)


@primitive
def where(_: Any, mask: Any, then: Any, otherwise: Any) -> Typed:
    vector = _common(then, otherwise)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        choices = _operands(context, builder, (then, otherwise), args[1:], vector)
        return builder.select(args[0], *choices)

    return vector(mask, then, otherwise), emit


# From vectors to scalars


@primitive
def bits(_: Any, mask: Any) -> Typed:
    """A mask as an integer, with lane 0 in the lowest bit."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(mask.lanes)), ir.IntType(64))

    return types.int64(mask), emit


@primitive
def lowest_bit(_: Any, value: Any) -> Typed:
    """The position of the lowest set bit."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.false_bit)

    return types.int64(types.int64), emit


@primitive
def count_bits(_: Any, value: Any) -> Typed:
    return types.int64(types.int64), lambda _, builder, __, args: builder.ctpop(args[0])


@primitive
def totals(_: Any, vectors: Any) -> Typed:
    """From a tuple of four or eight 8-lane vectors, the vector of their sums."""
    result = Vector(vectors.dtype.dtype, vectors.count)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        def add_pairs(parts: list[Any], low: list[int], shift: int) -> list[Any]:
            high = [lane + shift for lane in low]
            pairs = zip(parts[::2], parts[1::2], strict=True)
            return [
                _add(builder, result, _shuffle(builder, a, b, low), _shuffle(builder, a, b, high))
                for a, b in pairs
            ]

        parts = add_pairs(cgutils.unpack_tuple(builder, args[0]), [0, 8, 1, 9, 4, 12, 5, 13], 2)
        parts = add_pairs(parts, [0, 1, 8, 9, 4, 5, 12, 13], 2)
        return add_pairs([parts[0], parts[-1]], [0, 1, 2, 3, 8, 9, 10, 11][: result.lanes], 4)[0]

    return result(vectors), emit


def _reduction(operate: Emit, *, neighbours_first: bool = False) -> Any:
    def reduction(_: Any, vector: Any) -> Typed:
        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            value, lanes = args[0], vector.lanes
            while lanes > 1:
                order, lanes = range(lanes), lanes // 2
                halves = (
                    (order[::2], order[1::2])
                    if neighbours_first
                    else (order[:lanes], order[lanes:])
                )
                value = operate(
                    builder, vector, *(_shuffle(builder, value, value, h) for h in halves)
                )
            return builder.extract_element(value, _I32(0))

        return vector.dtype(vector), emit

    return primitive(reduction)


least = _reduction(_choice("<"))
greatest = _reduction(_choice(">"))
total = _reduction(_add)
total_as_numpy = _reduction(_add, neighbours_first=True)
