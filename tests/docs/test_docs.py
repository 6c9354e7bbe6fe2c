"""The manual's examples run, its links lead somewhere, and its generated pages are current."""

import re
import shlex

import pytest

from docs.tools.references import PAGES
from tests.support.manual import ROOT, blocks
from tests.support.processes import Up

MANUAL = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("name", ["README.md", "docs/python.md", "docs/evaluation.md"])
def test_the_python_examples_run(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(ROOT / name, "python")), {"__name__": "example"})
    assert capsys.readouterr().out


def test_the_curl_examples_work_against_the_demo(tmp_path):
    pages = [ROOT / name for name in ("README.md", "docs/tutorial.md", "docs/http.md")]
    script = "".join(block for page in pages for block in blocks(page, "sh"))
    lines = script.replace("\\\n", " ").replace("\n  ", " ").splitlines()
    commands = [shlex.split(line, comments=True) for line in lines if line.startswith("curl ")]
    assert len(commands) > 10
    with Up(tmp_path / "home", command="demo") as up:
        for words in commands:
            flags = {flag: words[words.index(flag) + 1] for flag in ("-X", "-d") if flag in words}
            (route,) = (word.partition("localhost:8000")[2] for word in words if "localhost:8000" in word)
            method = flags.get("-X", "POST" if "-d" in flags else "GET")
            response = up.http.request(method, route, content=flags.get("-d"))
            assert response.is_success, (words, response.text)
            assert all(response.json().get(name, True) for name in ("items", "events", "predictions")), words


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)[^)]*\)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("name", PAGES)
def test_the_references_are_current(name):
    assert (ROOT / "docs" / name).read_text("utf-8") == PAGES[name](), "run `make references`"
