"""Lets kernels pass a named tuple of arrays as one pointer.

Numba would pass seven words or more for each array in it, which comes to hundreds for the tables.
That makes calls slow, and compiling slower still.
"""

import zlib
from typing import Any, TypeVar

import numba
from llvmlite import ir
from numba import extending
from numba.core import cgutils, types, typing

Class = TypeVar("Class", bound=type[tuple[Any, ...]])


class Reference(types.Type):
    def __init__(self, members: Any) -> None:
        self.members = members
        super().__init__(f"{members.instance_class.__name__}{zlib.crc32(members.name.encode())}")

    @property
    def key(self) -> Any:
        return self.members


def by_reference(named_tuple: Class) -> Class:
    """Kernels can then read its fields by name, but can neither make nor return one."""

    @extending.typeof_impl.register(named_tuple)  # type: ignore[untyped-decorator]
    def _type_of(value: tuple[Any, ...], _context: object) -> Reference:
        members = tuple(map(numba.typeof, value))
        return Reference(types.NamedTuple(members, named_tuple))  # type: ignore[attr-defined]

    return named_tuple


@extending.register_model(Reference)
class _Pointer(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, models: Any, reference: Reference) -> None:
        super().__init__(models, reference, models[reference.members].get_value_type().as_pointer())


@extending.unbox(Reference)  # type: ignore[untyped-decorator]
def _unbox(reference: Reference, value: Any, unboxing: Any) -> Any:
    members = unboxing.unbox(reference.members, value)
    pointer = cgutils.alloca_once_value(unboxing.builder, members.value)
    # The fields are read as constants. This barrier keeps those reads after the write above.
    barrier = ir.FunctionType(pointer.type, [pointer.type])
    pointer = unboxing.builder.asm(barrier, "", "=r,0,~{memory}", [pointer], side_effect=True)
    return extending.NativeValue(pointer, members.is_error, members.cleanup)


@typing.templates.infer_getattr
class _Fields(typing.templates.AttributeTemplate):  # type: ignore[misc]
    key = Reference

    def generic_resolve(self, reference: Reference, name: str) -> Any:
        return dict(zip(reference.members.fields, reference.members, strict=True)).get(name)


@extending.lower_getattr_generic(Reference)  # type: ignore[untyped-decorator]
def _read(_context: Any, builder: Any, reference: Reference, pointer: Any, name: str) -> Any:
    place = reference.members.fields.index(name)
    field = builder.load(cgutils.gep_inbounds(builder, pointer, 0, place))
    # The last number says that no store changes the field, so a loop need read it only once.
    node, number = builder.module.add_metadata, ir.IntType(64)
    kind = node(["field", node(["streamnb"]), number(0)])
    field.set_metadata("tbaa", node([kind, kind, number(0), number(1)]))
    return field
