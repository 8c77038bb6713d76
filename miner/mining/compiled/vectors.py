"""The innermost loops, written with LLVM's vectors: Numba neither keeps arrays in registers nor multiplies bytes."""

import platform
from typing import Any

from llvmlite import binding, ir
from numba import config, extending, types
from numba.core import cgutils

intrinsic: Any = extending.intrinsic  # Its stub keeps the first argument, which callers do not pass.


def _x86_features() -> list[str]:
    """Of the CPU that Numba compiles for."""
    settings: Any = config
    if platform.machine().lower() not in ("x86_64", "amd64") or not settings.ENABLE_AVX:
        return []
    given = settings.CPU_FEATURES
    return (binding.get_host_cpu_features().flatten() if given is None else given).split(",")


_VNNI, _AVX2 = (feature in _x86_features() for feature in ("+avx512vnni", "+avx2"))

# A tile of HEIGHT x WIDTH sums, with its inputs, fills the vector registers.
HEIGHT, WIDTH = (12, 32) if _VNNI else (5, 16)
# The largest magnitude of a byte, or 0 if bytes are no faster than floats. AVX2 adds two products in 16 bits.
BYTE_LEVELS = 127 if _VNNI else 79 if _AVX2 else 0
TERMS = 3  # After its words, a packed row has a scale, a quarter of its squared length, and a bias.

_INT, _FLOAT = ir.IntType(32), ir.FloatType()
_INTS, _FLOATS = ir.VectorType(_INT, WIDTH), ir.VectorType(_FLOAT, WIDTH)


@intrinsic
def tile_costs(_: Any, packed: Any, rows: Any, panel: Any, root: Any, out: Any, column: Any) -> Any:
    """Writes the costs of the first HEIGHT of `packed[rows]` against a panel to `out[:HEIGHT, column:][:, :WIDTH]`."""
    return types.void(packed, rows, panel, types.boolean, out, types.intp), _tile_costs


@intrinsic
def below(_: Any, costs: Any, offsets: Any, start: Any, limit: Any) -> Any:
    """A bit for each of the WIDTH cells from `start` on, set if its cost plus offset is below `limit`."""
    return types.uint64(costs, offsets, types.intp, types.float32), _below


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    return types.intp(types.uint64), lambda context, builder, _, values: builder.cttz(values[0], cgutils.true_bit)


@intrinsic
def prefetch(_: Any, array: Any, place: Any) -> Any:
    """Starts to load the cache line of `array.flat[place]`, which need not exist."""
    return types.void(array, types.intp), _prefetch


def _prefetch(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
    array, place = _unboxed(context, builder, signature, arguments)
    address = _address(builder, array, place, ir.IntType(8))
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(3), _INT(1))


def _below(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
    costs, offsets, start, limit = _unboxed(context, builder, signature, arguments)
    values = builder.fadd(_load(builder, costs, start, _FLOATS), _load(builder, offsets, start, _FLOATS))
    flags = builder.fcmp_ordered("<", values, _repeated(builder, limit))
    return builder.zext(builder.bitcast(flags, ir.IntType(WIDTH)), ir.IntType(64))


def _tile_costs(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
    packed, rows, panel, root, out, column = _unboxed(context, builder, signature, arguments)
    in_bytes, number = signature.args[0].dtype == types.int32, column.type
    word, words = (_INT, _INTS) if in_bytes else (_FLOAT, _FLOATS)
    length, last = builder.extract_value(packed.shape, 1), builder.sub(rows.nitems, number(1))
    count = builder.sub(length, number(TERMS))

    def start_of(r: ir.Value) -> ir.Value:  # The last row is repeated to fill the tile.
        place = builder.select(builder.icmp_signed("<", r, last), r, last)
        return builder.mul(_load(builder, rows, place, number), length)

    def line(k: ir.Value, kind: ir.Type) -> ir.Value:
        return _load(builder, panel, builder.mul(k, number(WIDTH)), kind)

    starts = [start_of(number(r)) for r in range(HEIGHT)]
    sums = [cgutils.alloca_once_value(builder, words(None)) for _ in starts]
    with cgutils.for_range(builder, count) as loop:
        columns = line(loop.index, words)
        for start, total in zip(starts, sums, strict=True):
            row = _repeated(builder, _load(builder, packed, builder.add(start, loop.index), word))
            add = _add_byte_products if in_bytes else _add_products
            builder.store(add(builder, builder.load(total), row, columns), total)

    terms = [builder.add(count, number(k)) for k in range(TERMS)]
    scales, quarters = (line(term, _FLOATS) for term in terms[:2])
    with builder.if_else(root) as branches:
        for branch, take_root in zip(branches, (True, False), strict=True):
            with branch:
                for r, (start, total) in enumerate(zip(starts, sums, strict=True)):
                    scale, quarter, bias = (
                        _repeated(builder, _load(builder, packed, builder.add(start, term), _FLOAT)) for term in terms
                    )
                    product = builder.load(total)
                    product = builder.fsub(builder.sitofp(product, _FLOATS), bias) if in_bytes else product
                    product = builder.fmul(product, builder.fmul(scale, scales))
                    cost = builder.fsub(builder.fadd(quarter, quarters), builder.fadd(product, product))
                    cost = builder.select(builder.fcmp_ordered(">", cost, _FLOATS(None)), cost, _FLOATS(None))
                    cost = _call(builder, f"llvm.sqrt.v{WIDTH}f32", _FLOATS, cost) if take_root else cost
                    place = builder.add(builder.mul(number(r), builder.extract_value(out.shape, 1)), column)
                    builder.store(cost, _address(builder, out, place, _FLOATS), align=4)


def _add_products(builder: ir.IRBuilder, total: ir.Value, row: ir.Value, columns: ir.Value) -> ir.Value:
    return _call(builder, f"llvm.fmuladd.v{WIDTH}f32", _FLOATS, row, columns, total)


def _add_byte_products(builder: ir.IRBuilder, total: ir.Value, row: ir.Value, columns: ir.Value) -> ir.Value:
    """A word is four bytes. One side must be unsigned, so the columns get 128 added, which the bias takes off."""
    columns, half = builder.xor(columns, _INTS([-0x7F7F7F80] * WIDTH)), WIDTH // 2
    ints, shorts, bytes_ = (ir.VectorType(ir.IntType(bits), half * 32 // bits) for bits in (32, 16, 8))
    halves = []
    for lanes in (ints(list(range(half))), ints(list(range(half, WIDTH)))):
        sums, unsigned, signed = (builder.shuffle_vector(each, each, lanes) for each in (total, columns, row))
        if _VNNI:
            halves.append(_call(builder, "llvm.x86.avx512.vpdpbusd.512", ints, sums, unsigned, signed))
        else:
            unsigned, signed = builder.bitcast(unsigned, bytes_), builder.bitcast(signed, bytes_)
            twos = _call(builder, "llvm.x86.avx2.pmadd.ub.sw", shorts, unsigned, signed)
            halves.append(builder.add(sums, _call(builder, "llvm.x86.avx2.pmadd.wd", ints, twos, shorts([1] * WIDTH))))
    return builder.shuffle_vector(halves[0], halves[1], _INTS(list(range(WIDTH))))


def _unboxed(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> list[Any]:
    """The arguments, with each array as its data and shape. The code above takes arrays to be contiguous."""
    assert all(kind.layout == "C" for kind in signature.args if isinstance(kind, types.Array))
    return [
        context.make_array(kind)(context, builder, value) if isinstance(kind, types.Array) else value
        for kind, value in zip(signature.args, arguments, strict=True)
    ]


def _address(builder: ir.IRBuilder, array: Any, place: ir.Value, kind: ir.Type) -> ir.Value:
    return builder.bitcast(builder.gep(array.data, [place]), kind.as_pointer())


def _load(builder: ir.IRBuilder, array: Any, place: ir.Value, kind: ir.Type) -> ir.Value:
    return builder.load(_address(builder, array, place, kind), align=4)


def _repeated(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    first = builder.insert_element(ir.VectorType(value.type, WIDTH)(ir.Undefined), value, _INT(0))
    return builder.shuffle_vector(first, first, _INTS(None))


def _call(builder: ir.IRBuilder, name: str, result: ir.Type, *values: ir.Value) -> ir.Value:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)
