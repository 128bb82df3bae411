"""Compiling a kernel and all that it calls as one piece.

Left to itself, Numba optimises each function and makes machine code of it, and then does both again inside
every caller. It also compiles a function anew for each constant that it is called with. Here a function
that only kernels call is translated to LLVM's code once for its arguments' types, and waits to be linked.
"""

import functools
from collections.abc import Callable
from typing import Any

from llvmlite import binding as llvm
from numba import types
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.extending import lower_builtin, type_callable

from .references import as_argument


class _Library(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def callees(self) -> list[Any]:
        """The libraries that this one needs, directly or not. Each comes after all that call it."""
        found = []
        for library in dict.fromkeys(self._linking_libraries):
            found += [library, *(library.callees() if isinstance(library, _Unlinked) else [])]
        return list(dict.fromkeys(reversed(found)))[::-1]


class _Unlinked(_Library):
    """LLVM's code for one function, which goes no further by itself."""

    def finalize(self) -> None:
        self._finalized = True


class _WholeKernel(_Library):
    """A kernel with all that it calls, optimised once and made into machine code."""

    def finalize(self) -> None:
        self._linking_libraries = self.callees()
        super().finalize()

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:  # Linked in, so it may go once it is inlined.
                function.linkage = llvm.Linkage.internal
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class KernelCompiler(compiler.Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        self.state.library = _WholeKernel(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        self.state.library.enable_object_caching()
        return super().define_pipelines()


def link_into_kernels(function: Callable[..., object], **options: object) -> None:
    """Let kernels call `function`."""

    @functools.cache
    def translate(*kinds: Any) -> Any:
        flags = compiler.Flags()
        cpu_target.options.parse_as_flags(flags, {"nopython": True, "no_cpython_wrapper": True, **options})
        flags.no_compile = True
        typing, target = cpu_target.typing_context, cpu_target.target_context
        library = _Unlinked(target.codegen(), function.__qualname__)
        return compiler.compile_extra(typing, target, function, kinds, None, flags, {}, library)

    @functools.wraps(function)
    def signature(*kinds: Any) -> Any:
        return translate(*(as_argument(types.unliteral(kind)) for kind in kinds)).signature

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        translated = translate(*signature.args)
        context.add_linking_libs([translated.library])
        return context.call_internal(builder, translated.fndesc, signature, values)

    type_callable(function)(lambda _: signature)
    lower_builtin(function, types.VarArg(types.Any))(lower)
