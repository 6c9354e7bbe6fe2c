"""Run by `make test-lowest` alone: its environment is what pyproject.toml's lower bounds say."""

import os
import subprocess
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).parents[1]


def test_each_lower_bound_is_the_version_under_test():
    """One dependency may hold another above its bound, which would then be a claim that nothing tests."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [
        lines for name, lines in project["optional-dependencies"].items() if name not in ("test", "benchmark")
    ]
    required = [Requirement(line) for lines in (project["dependencies"], *extras) for line in lines]
    bounds = {
        one.name: next((Version(part.version) for part in one.specifier if part.operator == ">="), None)
        for one in required
        if one.name != "vicino"
    }
    assert {name: Version(version(name)) for name in bounds} == bounds


def test_the_dags_import(built_home, tmp_path):
    variables = {"VICINO_HOME": str(built_home.path), "AIRFLOW_HOME": str(tmp_path / "airflow")}
    done = subprocess.run(
        [sys.executable, "-c", "import vicino_dags"],
        cwd=ROOT / "dags",
        env=os.environ | variables,
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr.decode()
