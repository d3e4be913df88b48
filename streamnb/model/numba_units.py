"""Compiles a large subroutine apart from its callers, as a *unit* of machine code.

Every kernel that calls it then shares that code. While a caller is being compiled, a child process
can compile the unit and leave it in the cache. If it does not, this process compiles it afterwards.
"""

import hashlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numba
from numba.core import cgutils, registry, types, typing

from streamnb.model.forking import try_in_child
from streamnb.model.numba_cache import can_save_units, load_unit, save_unit
from streamnb.model.numba_linking import Whole, compile_subroutine, define_call

_RETURN_TYPES = {int: types.int64, bool: types.boolean, None: types.none}


class _Unit:
    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self._function, self._codegen = function, registry.cpu_target.target_context.codegen()
        returned = _RETURN_TYPES[function.__annotations__["return"]]
        self.signature = typing.signature(returned, *arguments)
        key = function.__module__, arguments, self._codegen.magic_tuple(), numba.config.BOUNDSCHECK
        self.symbol = f"{function.__name__}.{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}"
        self._wait: Callable[[], None] = lambda: None
        if not load_unit(self.symbol, self._codegen) and can_save_units():
            self._wait = try_in_child(self._compile)

    def load(self) -> None:
        self._wait()
        if not load_unit(self.symbol, self._codegen):
            self._compile()

    def call(self, context: Any, builder: Any, arguments: Any) -> Any:
        convention, signature = context.call_conv, (self.signature.return_type, self.signature.args)
        context.active_code_library.units.add(self)
        type_ = convention.get_function_type(*signature)
        callee = cgutils.get_or_insert_function(builder.module, type_, self.symbol)
        status, result = convention.call_function(builder, callee, *signature, arguments)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    def _compile(self) -> None:
        library = Whole(self._codegen, self.symbol)
        returned, arguments = self.signature.return_type, self.signature.args
        compiled = compile_subroutine(self._function, arguments, returned, library)
        library.get_function(compiled.fndesc.llvm_func_name).name = self.symbol
        library.finalize()
        assert not library.units, "A unit cannot call another."
        save_unit(self.symbol, library)


def compile_apart(function: Callable[..., Any]) -> None:
    define_call(function, partial(_Unit, function))
