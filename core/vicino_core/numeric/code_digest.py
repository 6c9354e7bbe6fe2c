"""A digest of all that goes into a function's machine code.

Compiled code holds a copy of each function that it calls and each constant that it reads, whichever file they
come from. So the digest follows the names in the function, and nothing else changes it. It reads the code
that this process has loaded, since an upgrade may have replaced the files.
"""

import inspect
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import xxhash
from numba import types
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic

# Their versions stand for their code.
_LIBRARIES = sys.stdlib_module_names | {"llvmlite", "numba", "numpy"}


def digest_of(*values: Any) -> str:
    """A digest of functions, Numba types and plain values, which is the same in every process."""
    return xxhash.xxh3_64_hexdigest("\n".join(_described(values, set())).encode())


def _described(value: Any, seen: set[Any]) -> Iterator[str]:
    parts: Any = ()
    if isinstance(value, Dispatcher):
        parts = value.targetoptions, value.py_func
    elif isinstance(value, _Intrinsic):
        # An intrinsic also rests on the data models that its file registers, which no name leads to.
        parts = value._defn, xxhash.xxh3_64_hexdigest(Path(inspect.getfile(value._defn)).read_bytes())
    elif isinstance(value, ModuleType):
        yield value.__name__
    elif isinstance(value, CodeType):
        yield value.co_code.hex()
        parts = value.co_names, value.co_varnames, value.co_consts
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype} {value.shape} {xxhash.xxh3_64_hexdigest(value.tobytes())}"
    elif isinstance(value, types.BaseTuple):
        # Numba's name for a named tuple leaves out the order of the fields.
        parts = getattr(value, "instance_class", None), value.types
    elif isinstance(value, dict):
        parts = sorted(value.items(), key=lambda pair: repr(pair[0]))
    elif isinstance(value, set | frozenset):
        parts = sorted(value, key=repr)
    elif isinstance(value, tuple | list):
        parts = [*getattr(value, "_fields", ()), *value]
    elif callable(value) and hasattr(value, "__qualname__"):
        module = getattr(value, "__module__", None) or "builtins"
        yield f"{module}.{value.__qualname__}"
        if _is_ours(module) and value not in seen:
            seen.add(value)
            parts = _uses_of(value)
    else:
        yield repr(value)
    for part in parts:
        yield from _described(part, seen)
    yield ";"


def _is_ours(module_name: str) -> bool:
    return module_name.partition(".")[0] not in _LIBRARIES


def _uses_of(named: Any) -> list[Any]:
    """A function's code and the values that it names, or a class's fields and members."""
    if not isinstance(named, FunctionType):
        members = dict(getattr(named, "__members__", {}))
        return [getattr(named, "_fields", None), getattr(named, "_field_defaults", None), members]
    cells = [cell.cell_contents for cell in named.__closure__ or ()]
    names = sorted(set(_names_in(named.__code__)))
    return [named.__code__, named.__defaults__, cells, *_values_of(names, named.__globals__, set())]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _values_of(names: list[str], scope: dict[str, Any], entered: set[ModuleType]) -> Iterator[Any]:
    """What the names mean in a module, and in the modules among them, as in `limits.RECENT_EVENTS`."""
    for value in (scope[name] for name in names if name in scope):
        yield value
        if isinstance(value, ModuleType) and _is_ours(value.__name__) and value not in entered:
            entered.add(value)
            yield from _values_of(names, vars(value), entered)
