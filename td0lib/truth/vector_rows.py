"""Rows of numbers in vector registers, for the simulation kernel.

Numba would compile a short row one number at a time, so these intrinsics emit LLVM vector
instructions. Each returns its signature and a function that generates its code.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic, models, register_model

MAX_LANE_COUNT = 8  # float64 values in the widest vector register
# An inner product keeps this many sums, so that no multiplication waits for the one before it.
PARTIAL_SUM_COUNT = 16
PREFETCH_OPTIONS = (0, 3, 1)  # of llvm.prefetch: for a read, into every level of cache, as data

type _Values = Sequence[ir.Value]
type _Intrinsic = tuple[Signature, Callable[..., ir.Value | None]]

# Callers pass values and the definitions receive their Numba types, so mypy is told of neither.
_intrinsic: Callable[..., Callable[..., Any]] = intrinsic(prefer_literal=True)


class Row(types.Type):
    """The Numba type of `width` float64 values that are held in vector registers.

    It is an array of vectors, as LLVM splits a vector of another length than 2^k into scalars.
    """

    def __init__(self, width: int) -> None:
        super().__init__(f"Row({width})")
        self.width = width
        self.vector_type = ir.VectorType(ir.DoubleType(), math.gcd(width, MAX_LANE_COUNT))
        self.llvm_type = ir.ArrayType(self.vector_type, width // self.vector_type.count)


register_model(Row)(lambda manager, row: models.PrimitiveModel(manager, row, row.llvm_type))


def _emit_vector_pointers(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: _Values, row: Row
) -> _Values:
    """Emit the address of each vector in row ``args[1]`` of the contiguous array ``args[0]``."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    offset = builder.mul(args[1], args[1].type(row.width))
    start = builder.bitcast(builder.gep(array.data, [offset]), row.vector_type.as_pointer())
    return [builder.gep(start, [cgutils.int32_t(index)]) for index in range(row.llvm_type.count)]


def _emit_shuffle(builder: ir.IRBuilder, vector: ir.Value, lanes: list[int]) -> ir.Value:
    """Emit ``vector[lanes]``."""
    return builder.shuffle_vector(vector, vector, ir.VectorType(cgutils.int32_t, len(lanes))(lanes))


def _emit_products(builder: ir.IRBuilder, a: ir.Value, x: ir.Value, row: Row) -> list[ir.Value]:
    """Emit the vectors of ``a * x``, where `x` has the type `row` and `a` is a row or a float."""
    if a.type == row.llvm_type:
        factors = cgutils.unpack_tuple(builder, a)
    else:
        first_lane = builder.insert_element(row.vector_type(None), a, cgutils.int32_t(0))
        broadcast = _emit_shuffle(builder, first_lane, [0] * row.vector_type.count)
        factors = [broadcast] * row.llvm_type.count
    return list(map(builder.fmul, factors, cgutils.unpack_tuple(builder, x), strict=True))


def _emit_total(builder: ir.IRBuilder, terms: _Values) -> ir.Value:
    """Emit a vector that holds the sum of all lanes of the vectors `terms` in each lane."""
    lane_count = terms[0].type.count
    sum_count = PARTIAL_SUM_COUNT // lane_count
    sums = list(terms[:sum_count])
    for term in terms[sum_count:]:
        sums.append(builder.fadd(sums.pop(0), term))
    while len(sums) > 1:
        sums.append(builder.fadd(sums.pop(0), sums.pop(0)))
    total = sums[0]
    # A butterfly reduction. Addition is commutative, so all lanes round alike.
    stride = lane_count // 2
    while stride > 0:
        partner_lanes = [lane ^ stride for lane in range(lane_count)]
        total = builder.fadd(total, _emit_shuffle(builder, total, partner_lanes))
        stride //= 2
    return total


@_intrinsic
def load_row(
    _context: object, array: types.Array, index: types.Integer, width: types.IntegerLiteral
) -> _Intrinsic:
    """Return ``array[index]``, for a compile-time constant `width`.

    Parameters
    ----------
    _context : object
        Supplied by Numba, not by the caller.
    array : ndarray
        Contiguous rows of float64.
    index : int
        The row, which is not checked.
    width : int
        The length of a row.
    """
    row = Row(width.literal_value)

    def emit_code(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: _Values
    ) -> ir.Value:
        pointers = _emit_vector_pointers(context, builder, signature, args, row)
        vectors = [builder.load(pointer, align=8) for pointer in pointers]
        return cgutils.pack_array(builder, vectors)

    return row(array, types.uint64, width), emit_code


@_intrinsic
def prefetch_element(_context: object, array: types.Array, index: types.Integer) -> _Intrinsic:
    """Start to load ``array.flat[index]`` into the cache, and return without waiting for it.

    Parameters
    ----------
    _context : object
        Supplied by Numba, not by the caller.
    array : ndarray
        A contiguous array.
    index : int
        The element, which is not checked.
    """

    def emit_code(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: _Values
    ) -> None:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        pointer = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        operands = [pointer, *map(cgutils.int32_t, PREFETCH_OPTIONS)]
        function_type = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, operands)

    return types.void(array, types.uint64), emit_code


@_intrinsic
def store_row(_context: object, array: types.Array, index: types.Integer, row: Row) -> _Intrinsic:
    """Set ``array[index]`` to `row`.

    Parameters
    ----------
    _context : object
        Supplied by Numba, not by the caller.
    array : ndarray
        Contiguous rows of float64.
    index : int
        The row, which is not checked.
    row : Row
        Its width is the length of a row.
    """

    def emit_code(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: _Values
    ) -> None:
        pointers = _emit_vector_pointers(context, builder, signature, args, row)
        for vector, pointer in zip(cgutils.unpack_tuple(builder, args[2]), pointers, strict=True):
            builder.store(vector, pointer, align=8)

    return types.void(array, types.uint64, row), emit_code


@_intrinsic
def axpy(_context: object, a: types.Float | Row, x: Row, y: Row) -> _Intrinsic:
    """Return ``a * x + y``, as the BLAS routine of this name does.

    Parameters
    ----------
    _context : object
        Supplied by Numba, not by the caller.
    a : float or Row
        The factor, or one for each element.
    x, y : Row
        Rows of the same width.
    """

    def emit_code(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: _Values
    ) -> ir.Value:
        products = _emit_products(builder, args[0], args[1], x)
        addends = cgutils.unpack_tuple(builder, args[2])
        return cgutils.pack_array(builder, list(map(builder.fadd, products, addends, strict=True)))

    return x(a, x, y), emit_code


@_intrinsic
def multiply(_context: object, a: types.Float | Row, x: Row) -> _Intrinsic:
    """Return ``a * x``.

    Parameters
    ----------
    _context : object
        Supplied by Numba, not by the caller.
    a : float or Row
        The factor, or one for each element.
    x : Row
        The row to multiply.
    """

    def emit_code(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: _Values
    ) -> ir.Value:
        return cgutils.pack_array(builder, _emit_products(builder, args[0], args[1], x))

    return x(a, x), emit_code


@_intrinsic
def dot(_context: object, x: Row, y: Row) -> _Intrinsic:
    """Return the inner product of `x` and `y`.

    Parameters
    ----------
    _context : object
        Supplied by Numba, not by the caller.
    x, y : Row
        Rows of the same width.
    """

    def emit_code(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: _Values
    ) -> ir.Value:
        total = _emit_total(builder, _emit_products(builder, args[0], args[1], x))
        return builder.extract_element(total, cgutils.int32_t(0))

    return types.float64(x, y), emit_code


@_intrinsic
def broadcast_residual(_context: object, x: Row, y: Row, b: types.Float) -> _Intrinsic:
    """Return a row with ``dot(x, y) - b`` in each element.

    Its latency is lower than that of `dot`, a scalar subtraction and a broadcast.

    Parameters
    ----------
    _context : object
        Supplied by Numba, not by the caller.
    x, y : Row
        Rows of the same width.
    b : float
        The number to subtract.
    """

    def emit_code(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: _Values
    ) -> ir.Value:
        products = _emit_products(builder, args[0], args[1], x)
        padded_b = builder.insert_element(x.vector_type(None), args[2], cgutils.int32_t(0))
        products[0] = builder.fsub(products[0], padded_b)
        return cgutils.pack_array(builder, [_emit_total(builder, products)] * x.llvm_type.count)

    return x(x, y, b), emit_code
