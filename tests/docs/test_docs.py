"""The manual's examples run, its links lead somewhere, and its generated pages are current."""

import re

import pytest

from docs.tools.references import PAGES
from tests.support.manual import ROOT, blocks

MANUAL = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("name", ["README.md", "docs/python.md", "docs/evaluation.md"])
def test_the_python_examples_run(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(ROOT / name, "python")), {"__name__": "example"})
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)[^)]*\)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("name", PAGES)
def test_the_references_are_current(name):
    assert (ROOT / "docs" / name).read_text("utf-8") == PAGES[name](), "run `make references`"
