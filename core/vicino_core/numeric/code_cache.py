"""Keeps compiled code on disk, in a file that is named for the digest of its sources.

Numba's own cache watches only the file of the function that Python calls, so after an upgrade it would run
old code. It also refuses to load where it finds no folder to write to.
"""

import os
import pickle
import stat
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
import xxhash
from numba.core import config, serialize, sigutils
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

from vicino_core.numeric.code_digest import digest_of

_SUFFIX = ".compiled"
# More than one version is kept, since two releases may share a folder.
_KEPT_VERSIONS, _UNUSED_SECONDS = 3, 30 * 86_400
_CHECKSUM_BYTES = 8
_COMPILER = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, np.__version__


class CodeCache(NullCache):
    """The cache of one function. It touches no file until the function is first called."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        self._function, self._options = function, options

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        if (path := self._path(signature, context.codegen())) is None:
            return None
        try:
            content = path.read_bytes()
        except OSError:
            return None
        checksum, pickled = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if checksum != xxhash.xxh3_64_digest(pickled):
            return None
        with suppress(OSError):
            os.utime(path)
        return CompileResult._rebuild(context, *pickle.loads(pickled))

    def save_overload(self, signature: Any, result: Any) -> None:
        path = self._path(signature, result.codegen)
        # Code with dynamic globals holds addresses that are valid in this process alone.
        if path is None or result.library.has_dynamic_globals:
            return
        pickled = serialize.dumps(result._reduce())
        draft = path.with_name(f"draft-{uuid.uuid4().hex}{_SUFFIX}")
        with suppress(OSError):
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            try:
                draft.write_bytes(xxhash.xxh3_64_digest(pickled) + pickled)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
            _remove_old_files(path)

    def _path(self, signature: Any, codegen: Any) -> Path | None:
        """The function's name, a digest of the argument types and the processor, and one of the code."""
        if (folder := cache_folder()) is None:
            return None
        function = self._function
        use = digest_of(sigutils.normalize_signature(signature)[0], codegen.magic_tuple())
        code = digest_of(function, self._options, _COMPILER)
        return folder / f"{function.__module__}.{function.__name__}-{use}-{code}{_SUFFIX}"


def _remove_old_files(newest: Path) -> None:
    """Those that have long gone unused, and this function's earlier versions past a few."""
    used = {}
    for path in newest.parent.glob(f"*{_SUFFIX}"):
        with suppress(FileNotFoundError):
            used[path] = path.stat().st_mtime
    stem = newest.name.rpartition("-")[0]
    versions = sorted((path for path in used if path.name.startswith(stem)), key=used.__getitem__)
    unused = (path for path, moment in used.items() if moment < time.time() - _UNUSED_SECONDS)
    for path in {*versions[:-_KEPT_VERSIONS], *unused} - {newest}:
        path.unlink(missing_ok=True)


@cache
def cache_folder() -> Path | None:
    """The first usable folder. Without any, each process compiles for itself."""
    for folder in _own_folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    with suppress(OSError, AttributeError):  # Windows has no user ids
        folder = Path(tempfile.gettempdir()) / f"vicino-compiled-{os.getuid()}"
        folder.mkdir(0o700, exist_ok=True)
        # What the folder holds is run, and anyone may have made it first.
        found = folder.lstat()
        if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o077:
            return folder
    return None


def _own_folders() -> Iterator[Path]:
    if config.CACHE_DIR:
        yield Path(config.CACHE_DIR).absolute() / "vicino"
    yield Path(__file__).parents[1] / "__pycache__" / "compiled"
    personal = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    if personal.is_absolute():
        yield personal / "vicino"
