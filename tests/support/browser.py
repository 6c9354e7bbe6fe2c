"""A real Chromium, from PATH."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")


@contextmanager
def chromium():
    path = next(filter(None, map(shutil.which, NAMES)), None)
    assert path, "These tests need Chromium or Chrome on PATH. `make browser` installs it, or says how."
    with sync_playwright() as playwright:
        # Chromium's sandbox refuses to start as root.
        yield playwright.chromium.launch(
            executable_path=path, chromium_sandbox=os.geteuid() != 0, args=["--disable-quic", "--disable-gpu"]
        )


@contextmanager
def watched_page(browser, origin, **options):
    """Fails on a script error, a breach of the content policy, or a request that goes elsewhere."""
    faults = []
    with browser.new_context(base_url=origin, reduced_motion="reduce", **options) as context:
        page = context.new_page()
        page.set_default_timeout(15_000)
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda request: request.url.startswith(origin) or faults.append(request.url))
        yield page
    assert not faults


def fits_the_width(page):
    return page.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")
