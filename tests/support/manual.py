"""The manual's code blocks, so that tests run them as they stand."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from tests.support.programs import program

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def commands_in(page):
    """The page's shell commands, each on one line."""
    script = "".join(blocks(page, "sh"))
    return script.replace("\\\n", " ").replace("\n  ", " ").splitlines()


def send_curl(http, command):
    """The answer to the request that a `curl` command makes."""
    words = shlex.split(command, comments=True)
    flags = {flag: words[words.index(flag) + 1] for flag in ("-X", "-d") if flag in words}
    (route,) = (word.partition("localhost:8000")[2] for word in words if "localhost:8000" in word)
    response = http.request(
        flags.get("-X", "POST" if "-d" in flags else "GET"), route, content=flags.get("-d")
    )
    assert response.is_success, (command, response.text)
    return response.json()


def run_script(script, folder, env=None):
    """In bash, with this checkout's `vicino` and an rsync on PATH."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], _folder_of("rsync")])
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        cwd=folder,
        env={**os.environ, "PATH": path, **(env or {})},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, f"{script}\n{done.stderr}"
    return done.stdout


def back_up(home_path):
    """By the manual's recipe. Returns the backup's folder."""
    [recipe] = [block for block in blocks(ROOT / "docs/operations.md", "sh") if "rsync" in block]
    run_script(recipe.replace("vicino-data", home_path.name), home_path.parent)
    return home_path.parent / "backup"


def _folder_of(name):
    return str(Path(program(name)).parent)
