"""Each run is a process of its own, on a small package that is edited in between."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import vicino_core
from vicino_core.numeric import code_cache
from vicino_core.numeric.jit import jit_noalloc

FILES = {
    "numbers_of": "OFFSET = 1\nFACTOR = 1\nUNUSED = 1\n",
    "helper": """
from typing import NamedTuple
from vicino_core.numeric.jit import jit_inner

class Pair(NamedTuple):
    first: int
    second: int

@jit_inner
def doubled(value):
    return 2 * value
""",
    "main": """
import numbers_of
from helper import Pair, doubled
from numbers_of import OFFSET
from vicino_core.numeric.jit import jit_noalloc

@jit_noalloc
def work(pair):
    return doubled(pair.first) * numbers_of.FACTOR + OFFSET

print(work(Pair(10, 20)), "compiled" if work.stats.cache_misses else "loaded")
""",
}
EVERY_DIGEST = """
import vicino_batch.training.parts, vicino_engine.scorer, sys
from vicino_core.numeric.code_cache import CodeCache
from vicino_core.numeric.code_digest import digest_of
for name in sorted(name for name in sys.modules if name.startswith("vicino")):
    for value in vars(sys.modules[name]).values():
        if isinstance(getattr(value, "_cache", None), CodeCache):
            print(name, digest_of(value))
"""


def run(*arguments, **variables):
    done = subprocess.run(
        [sys.executable, "-B", *arguments], env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_the_cache_follows_what_the_code_uses_and_keeps_few_versions(tmp_path):
    def after(name, old, new):
        path = tmp_path / f"{name}.py"
        path.write_text(path.read_text().replace(old, new))
        return run(tmp_path / "main.py", NUMBA_CACHE_DIR=str(tmp_path / "cache"))

    for name, text in FILES.items():
        (tmp_path / f"{name}.py").write_text(text)
    folder = tmp_path / "cache" / "vicino"
    folder.mkdir(parents=True)
    (folder / "renamed.compiled").touch()
    os.utime(folder / "renamed.compiled", (0, 0))

    assert after("main", "", "") == "21 compiled"
    assert after("numbers_of", "UNUSED = 1", "UNUSED = 2") == "21 loaded"
    assert after("helper", "2 * value", "3 * value") == "31 compiled"
    assert after("numbers_of", "OFFSET = 1", "OFFSET = 2") == "32 compiled"
    assert after("numbers_of", "FACTOR = 1", "FACTOR = 2") == "62 compiled"
    assert len(list(folder.iterdir())) == 3
    assert after("helper", "first: int\n    second: int", "second: int\n    first: int") == "122 compiled"
    for path in folder.iterdir():
        path.write_bytes(path.read_bytes()[:-100])
    assert after("main", "", "") == "122 compiled"


def test_every_digest_is_the_same_in_every_process():
    first, second = (run("-c", EVERY_DIGEST, PYTHONHASHSEED=seed) for seed in "12")
    assert first == second
    assert len(first.splitlines()) > 50


def test_no_function_uses_numbas_own_cache():
    root = Path(__file__).parents[2]
    sources = [path for tier in ("core", "batch") for path in (root / tier).rglob("*.py")]
    assert Path(vicino_core.__file__).resolve() in sources
    assert [path for path in sources if re.search(r"\bcache=True", path.read_text())] == []


@pytest.fixture
def without_own_folders(tmp_path, monkeypatch):
    """No folder can be made below a file, not even by root."""
    (tmp_path / "file").touch()
    monkeypatch.setattr(code_cache.config, "CACHE_DIR", "")
    monkeypatch.setattr(code_cache, "__file__", str(tmp_path / "file" / "numeric" / "code_cache.py"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return code_cache.cache_folder.__wrapped__


def test_without_a_writable_install_the_cache_goes_to_the_home_and_then_to_a_private_folder(
    tmp_path, monkeypatch, without_own_folders
):
    folder = without_own_folders()
    assert (folder.parent, folder.stat().st_mode & 0o777) == (tmp_path, 0o700)
    folder.chmod(0o777)
    assert without_own_folders() is None
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    assert without_own_folders() == tmp_path / "home" / "vicino"


def test_code_runs_without_any_folder(monkeypatch):
    monkeypatch.setattr(code_cache, "cache_folder", lambda: None)
    assert jit_noalloc(lambda value: value + 1)(1) == 2
