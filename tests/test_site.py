"""The built site, in a real browser. `make docs` builds it first."""

import re
import shutil
from pathlib import Path
from urllib.parse import unquote, urlparse

import pytest
from playwright.sync_api import sync_playwright

SITE = Path(__file__).parents[1] / "_docs"
pytestmark = [pytest.mark.site, pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")]
CODE_SCROLLS = """[...document.querySelectorAll('div.sourceCode, pre.sourceCode')]
    .some(code => code.scrollWidth > code.clientWidth + 1)"""
WRAPPED_LINES = """[...document.querySelectorAll('code.sourceCode > span')]
    .filter(line => line.offsetHeight > 1.5 * parseFloat(getComputedStyle(line).lineHeight))
    .map(line => line.textContent)"""


@pytest.fixture(scope="module")
def tab():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page()
        tab.outside = []
        tab.route(re.compile("^https?:"), lambda route: (tab.outside.append(route.request.url), route.abort()))
        yield tab
        browser.close()


def pages(containing=""):
    return [path for path in sorted(SITE.rglob("*.html")) if containing in path.read_text(encoding="utf-8")]


def test_every_page_is_whole_at_desktop_and_phone_width(tab):
    faults = []
    assert len(pages()) > 40
    for path in pages():
        tab.goto(path.as_uri())
        tab.evaluate("document.querySelectorAll('details').forEach(folded => folded.open = true)")
        for width in (390, 1280):
            tab.set_viewport_size({"width": width, "height": 800})
            if tab.evaluate("document.documentElement.scrollWidth") > width + 1:
                faults.append(f"{path} scrolls sideways at {width} px")
            if tab.evaluate(CODE_SCROLLS):
                faults.append(f"{path} has code that scrolls sideways at {width} px")
            if width == 1280:
                faults += [f"{path} wraps {line!r}" for line in tab.evaluate(WRAPPED_LINES)]
        if tab.evaluate("[...document.images].some(image => !image.naturalWidth)"):
            faults.append(f"{path} has a broken picture")
        if tab.evaluate("[...document.querySelectorAll('span.math')].some(span => !span.querySelector('math'))"):
            faults.append(f"{path} has a formula that was not typeset")
        for link in map(urlparse, set(tab.evaluate("[...document.querySelectorAll('main a[href]')].map(a => a.href)"))):
            target = Path(unquote(link.path))
            if link.scheme == "file" and not (
                target.is_file() and f'id="{unquote(link.fragment)}' in target.read_text()
            ):
                faults.append(f"{path} links to {link.geturl()}")
    assert not faults + tab.outside, "\n".join(faults + tab.outside)


def test_the_sidebar_leads_to_every_page(tab):
    tab.goto((SITE / "index.html").as_uri())
    links = tab.evaluate("[...document.querySelectorAll('#quarto-sidebar a[href]')].map(a => a.href)")
    assert {Path(unquote(urlparse(link).path)) for link in links} == set(pages())


def test_every_slider_changes_its_picture(tab):
    assert len(pages('class="sweep"')) >= 4
    for path in pages('class="sweep"'):
        tab.goto(path.as_uri())
        for sweep in tab.locator("form.sweep").all():
            for slider in sweep.locator("input:not([max='0'])").all():
                before = sweep.locator("img:visible").get_attribute("alt")
                slider.press("End" if slider.input_value() == "0" else "Home")
                assert sweep.locator("img:visible").get_attribute("alt") != before
