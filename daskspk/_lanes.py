"""Teaches numba the vectors of `simd`, each operation as an instruction or two of LLVM."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from daskspk import simd

FAST = ("fast",)
INDEX = ir.IntType(32)


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.lanes = dtype, 512 // dtype.bitwidth
        super().__init__(f"vector({dtype})")


@register_model(VectorType)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: VectorType) -> None:
        lane = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(lane, kind.lanes))


class Call:
    """One use of a function, while its code is being made."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder, self.values = context, builder, values
        self.kinds, self.result = signature.args, signature.return_type

    def address(self) -> Any:
        """Of the first argument, at the index that the second gives."""
        (kind, place, *_), context, builder = self.kinds, self.context, self.builder
        indices = [(self.values[1], place)]
        if isinstance(place, types.BaseTuple):
            indices = list(zip(cgutils.unpack_tuple(builder, self.values[1]), place, strict=True))
        array = context.make_array(kind)(context, builder, self.values[0])
        whole = [context.cast(builder, *index, types.intp) for index in indices]
        pointer = cgutils.get_item_pointer(context, builder, kind, array, whole)
        return builder.bitcast(pointer, context.get_value_type(VectorType(kind.dtype)).as_pointer())

    def vectors(self) -> list[Any]:
        """The arguments, with each number repeated in every lane."""
        kind, builder, found = _first_vector(*self.kinds), self.builder, []
        blank = ir.Constant(self.context.get_value_type(kind), None)
        for value, own in zip(self.values, self.kinds, strict=True):
            if own != kind:
                number = self.context.cast(builder, value, own, kind.dtype)
                first = builder.insert_element(blank, number, INDEX(0))
                value = builder.shuffle_vector(first, blank, ir.VectorType(INDEX, kind.lanes)(None))
            found.append(value)
        return found

    def llvm(self, name: str, *values: Any) -> Any:
        """One of LLVM's own functions on vectors."""
        kind, result = _first_vector(*self.kinds), self.context.get_value_type(self.result)
        function = cgutils.get_or_insert_function(
            self.builder.module,
            ir.FunctionType(result, [value.type for value in values]),
            f"llvm.{name}.v{kind.lanes}f{kind.dtype.bitwidth}",
        )
        return self.builder.call(function, values, fastmath=FAST)


def _first_vector(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, VectorType)), None)


def _define(function: Any, typer: Any, code: Callable[[Call], Any], *signatures: Any) -> None:
    type_callable(function)(lambda _: typer)
    for signature in signatures:
        lower_builtin(function, *signature)(lambda *parts: code(Call(*parts)))


def _store(call: Call) -> Any:
    call.builder.store(call.values[2], call.address(), align=4)
    return call.context.get_dummy_value()


def _above(call: Call) -> Any:
    lanes = call.builder.fcmp_ordered(">", *call.vectors())
    return call.builder.zext(
        call.builder.bitcast(lanes, ir.IntType(lanes.type.count)), ir.IntType(64)
    )


def _binary(function: Any, code: Callable[[Call], Any]) -> None:
    pairs = (VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType)
    _define(function, lambda left, right: _first_vector(left, right), code, *pairs)


def _arithmetic(name: str) -> Callable[[Call], Any]:
    return lambda call: getattr(call.builder, name)(*call.vectors(), flags=FAST)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _binary(getattr(operator, _name), _arithmetic(_instruction))
    _binary(getattr(operator, f"i{_name}"), _arithmetic(_instruction))
_binary(min, lambda call: call.llvm("minnum", *call.vectors()))
_binary(max, lambda call: call.llvm("maxnum", *call.vectors()))
_define(abs, lambda v: _first_vector(v), lambda c: c.llvm("fabs", *c.values), [VectorType])
_define(
    simd.load,
    lambda array, index: VectorType(array.dtype),
    lambda call: call.builder.load(call.address(), align=4),
    (types.Array, types.Any),
)
_define(
    simd.store, lambda array, index, v: types.none, _store, (types.Array, types.Any, VectorType)
)
_define(
    simd.zero,
    lambda array: VectorType(array.dtype),
    lambda call: call.context.get_value_type(call.result)(None),
    [types.Array],
)
_define(
    simd.total,
    lambda v: v.dtype,
    lambda call: call.llvm("vector.reduce.fadd", call.values[0].type.element(0), *call.values),
    [VectorType],
)
_define(
    simd.least, lambda v: v.dtype, lambda c: c.llvm("vector.reduce.fmin", *c.values), [VectorType]
)
_define(simd.above, lambda v, level: types.int64, _above, (VectorType, types.Any))
_define(
    simd.lowest_bit,
    lambda bits: bits,
    lambda call: call.builder.cttz(call.values[0], ir.IntType(1)(1)),
    [types.Integer],
)
