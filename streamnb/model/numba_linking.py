"""Compiles a kernel and its subroutines as a whole.

Numba would make machine code of every function by itself, with all its callees optimised again
inside it, and once more for each constant that it is called with.
"""

import gc
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

from llvmlite import binding, ir
from numba.core import (
    callwrapper,
    cgutils,
    codegen,
    compiler,
    imputils,
    lowering,
    registry,
    types,
    typing,
)

from streamnb.model.numba_internals import require

for _name in "nrt", "error_model", "no_compile", "no_cpython_wrapper":
    require(compiler, f"Flags.{_name}")
require(compiler, "CompilerBase.__init__", uses=("state", "library", "targetctx"))
for _name, _uses in {
    "add_linking_library": ("_linking_libraries", "_ensure_finalized"),
    "add_llvm_module": ("_optimize_functions",),
    "_ensure_finalized": ("_finalized", "finalize"),
    "finalize": ("_linking_libraries", "_optimize_final_module"),
    "serialize_using_object_code": ("_get_compiled_object", "as_bitcode"),
    "_unserialize": ("_set_compiled_object", "parse_bitcode", "_load_defined_symbols"),
    "_optimize_final_module": ("_final_module", "_module_pass_manager"),
}.items():
    require(codegen, f"JITCodeLibrary.{_name}", uses=_uses)
require(lowering, "BaseLower.create_cpython_wrapper", uses=("context", "create_cpython_wrapper"))
require(callwrapper, "PyCallWrapper.build", uses=("build_wrapper",))
require(callwrapper, "_GilManager.__init__", uses=("save_thread",))
require(callwrapper, "_GilManager.emit_cleanup", uses=("restore_thread",))

# These serve closures, array expressions, `with`, literals, Numba's own inlining, listings and
# reference counting, none of which a kernel has.
_IDLE_PASSES = {
    *("inline_closure_likes", "make_function_op_code_to_jit_function", "nopython_rewrites"),
    *("with_lifting", "find_literally", "literal_unroll", "LiteralPropagation"),
    *("inline_inlinables", "inline_overloads", "annotate_types", "ir_legalization"),
}


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    def __init__(self, generator: Any, name: str) -> None:
        super().__init__(generator, name)
        self.units: set[Any] = set()  # Those of `numba_units` that it calls.

    def _optimize_functions(self, module: Any) -> None:
        """The one pass over the whole kernel does all of this."""


class _Part(_Library):
    """A subroutine's code, which becomes machine code only inside a kernel."""

    def finalize(self) -> None:
        self._finalized = True


class Whole(_Library):
    def __init__(self, generator: Any, name: str) -> None:
        super().__init__(generator, name)
        self.enable_object_caching()

    def finalize(self) -> None:
        self._linking_libraries = list(_callees(self, set()))
        for callee in self._linking_libraries:
            self.units |= callee.units if isinstance(callee, _Part) else set()
        super().finalize()

    def _optimize_final_module(self) -> None:
        """Numba's first round only serves reference counting."""
        for function in self._final_module.functions:
            if function.linkage == binding.Linkage.linkonce_odr:
                function.linkage = binding.Linkage.internal
        passes, builder = self.codegen._module_pass_manager()
        passes.run(self._final_module, builder)
        # As late as can be, since other processes may still be compiling them.
        for unit in self.units:
            unit.load()

    def serialize_using_object_code(self) -> Any:
        """Numba would add all the bitcode, which is slow to load. It needs only the names."""
        names = ir.Module()
        for function in self.get_defined_functions():
            ir.GlobalVariable(names, cgutils.int8_t, function.name).initializer = cgutils.int8_t(0)
        bitcode = binding.parse_assembly(str(names)).as_bitcode()
        return self.name, "object", (self._get_compiled_object(), bitcode)


def _callees(library: Any, seen: set[Any]) -> Iterator[Any]:
    """Each comes after one of its callers, as the linker drops a function that has none yet."""
    for callee in library._linking_libraries:
        if callee not in seen:
            seen.add(callee)
            yield callee
            yield from _callees(callee, seen) if isinstance(callee, _Part) else ()


class _Wrapper(callwrapper.PyCallWrapper):  # type: ignore[misc]
    """Releases the GIL in a call that has a keyword. Numba would need a second kernel for that."""

    def build_wrapper(self, api: Any, builder: Any, closure: Any, args: Any, keywords: Any) -> None:
        save, restore = api.save_thread, api.restore_thread
        releases, state = (
            cgutils.is_not_null(builder, keywords),
            cgutils.alloca_once(builder, api.voidptr),
        )

        def save_if_asked() -> None:
            with builder.if_then(releases):
                builder.store(save(), state)

        def restore_if_saved(_: None) -> None:
            with builder.if_then(releases):
                restore(builder.load(state))

        api.save_thread, api.restore_thread = save_if_asked, restore_if_saved
        super().build_wrapper(api, builder, closure, args, keywords)


def _add_wrapper(
    context: Any, library: Any, description: Any, env: Any, helper: Any, release_gil: bool
) -> None:
    module = context.create_module("wrapper")
    signature = context.call_conv.get_function_type(description.restype, description.argtypes)
    callee = ir.Function(module, signature, description.llvm_func_name)
    wrapper = callwrapper.PyCallWrapper if release_gil else _Wrapper
    wrapper(context, module, callee, description, env, helper, release_gil=True).build()
    library.add_ir_module(module)


class _Compiler(compiler.Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [each for each in pipeline.passes if each[0].name() not in _IDLE_PASSES]
        pipeline.finalize()
        return [pipeline]


class KernelCompiler(_Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        context = self.state.targetctx  # A copy that only this kernel uses.
        context.create_cpython_wrapper = partial(_add_wrapper, context)
        self.state.library = Whole(context.codegen(), function.__qualname__)
        # Nearly all that the compiler makes lives on, so looking for garbage only takes time.
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if not gc.get_freeze_count():
                gc.freeze()
                gc.unfreeze()  # This leaves all in the oldest generation, with no search.
            if was_enabled:
                gc.enable()


class _Flags(compiler.Flags):  # type: ignore[misc]
    """Numba compiles `min` and the like once for each set of flags, which it is slow to compare."""

    __hash__ = object.__hash__

    def copy(self) -> "_Flags":
        return self


_FLAGS = _Flags()
_FLAGS.nrt, _FLAGS.error_model = False, "numpy"
_FLAGS.no_compile = _FLAGS.no_cpython_wrapper = _FLAGS.no_cfunc_wrapper = True


def compile_subroutine(
    function: Callable[..., Any], arguments: tuple[Any, ...], returned: Any, library: Any
) -> Any:
    """If the type that is `returned` is None, it is inferred."""
    contexts = registry.cpu_target.typing_context, registry.cpu_target.target_context
    return compiler.compile_extra(
        *contexts, function, arguments, returned, _FLAGS, {}, library, _Compiler
    )


class _Subroutine:
    def __init__(
        self, function: Callable[..., Any], is_inlined: bool, arguments: tuple[Any, ...]
    ) -> None:
        part = _Part(registry.cpu_target.target_context.codegen(), function.__qualname__)
        compiled = compile_subroutine(function, arguments, None, part)
        self.signature, self._description, self._part = compiled.signature, compiled.fndesc, part
        attribute = "alwaysinline" if is_inlined else "noinline"
        part.get_function(compiled.fndesc.llvm_func_name).add_function_attribute(attribute)

    def call(self, context: Any, builder: Any, arguments: Any) -> Any:
        context.add_linking_libs([self._part])
        return context.call_internal(builder, self._description, self.signature, arguments)


def compile_into_callers(function: Callable[..., Any], is_inlined: bool) -> None:
    define_call(function, partial(_Subroutine, function, is_inlined))


def define_call(function: Callable[..., Any], make: Callable[[tuple[Any, ...]], Any]) -> None:
    """Let kernels call the function. For some types, `make` gives its `signature` and `call`."""
    callee_for = cache(make)

    class _Call(typing.templates.AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            plain = tuple(map(types.unliteral, arguments))  # type: ignore[attr-defined]
            return None if keywords else callee_for(plain).signature

    typing.templates.infer_global(function, types.Function(_Call))
    any_arguments = types.VarArg(types.Any)  # type: ignore[attr-defined]

    @imputils.lower_builtin(function, any_arguments)  # type: ignore[untyped-decorator]
    def _call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return callee_for(signature.args).call(context, builder, arguments)
