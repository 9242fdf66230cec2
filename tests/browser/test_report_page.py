"""report.html in headless Chromium. Set HOOKRACE_RESULT to look at a saved result instead of the sample."""

import os
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright
from unit.report import samples

from hookrace.report import store

SCREENSHOTS = Path(__file__).parents[2] / "hookrace-out/screenshots"
SCHEMES = ["light", "dark"]
OFFLINE_FLAGS = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
OVERFLOWS = "document.documentElement.scrollWidth > innerWidth"


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    assert program, "these tests need chromium on PATH"
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=OFFLINE_FLAGS) as chromium,
    ):
        yield chromium.new_page()


def visit(browser, page, scheme="light", width=1280):
    """Open the page, and return every URL that it requested."""
    browser.set_viewport_size({"width": width, "height": 1000})
    browser.emulate_media(color_scheme=scheme)
    requested_urls = []
    browser.on("request", lambda request: requested_urls.append(request.url))
    browser.goto(page.as_uri())
    return list(requested_urls)


@pytest.fixture
def page(tmp_path):
    saved = os.environ.get("HOOKRACE_RESULT")
    return render(store.load(Path(saved)) if saved else samples.matrix(), tmp_path)


def render(result, folder):
    store.save(result, folder)
    return folder / "report.html"


def luminance(colour):
    channels = [int(number) / 255 for number in re.findall(r"\d+", colour)[:3]]
    linear = [channel / 12.92 if channel <= 0.04045 else ((channel + 0.055) / 1.055) ** 2.4 for channel in channels]
    return sum(weight * channel for weight, channel in zip((0.2126, 0.7152, 0.0722), linear, strict=True))


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_cell_leads_to_its_swim_lanes(browser, page, scheme):
    assert visit(browser, page, scheme) == [page.as_uri()]
    assert browser.evaluate("document.scripts.length") == 0
    browser.screenshot(path=SCREENSHOTS / f"top-{scheme}.png")
    browser.evaluate(
        "['.stuck', '.degraded', '.delayed', ''].map(v => document.querySelector('.cell' + v)).find(Boolean).click()"
    )
    browser.screenshot(path=SCREENSHOTS / f"variant-{scheme}.png")
    assert 0 <= browser.evaluate("document.querySelector(':target').getBoundingClientRect().top") < 1000
    lanes = browser.evaluate("[...document.querySelectorAll(':target .lane')].map(e => e.textContent)")
    assert {"certificate", "webhook", "configuration", "workload"} <= set(lanes)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_text_has_enough_contrast(browser, page, scheme):
    visit(browser, page, scheme)
    background = luminance(browser.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert (background > 0.5) == (scheme == "light")
    text_colours = "[...new Set([...document.querySelectorAll('p, a, b, .badge')].map(e => getComputedStyle(e).color))]"
    for foreground in map(luminance, browser.evaluate(text_colours)):
        assert (max(foreground, background) + 0.05) / (min(foreground, background) + 0.05) >= 4.5


def test_anchors_resolve_and_the_page_fits_a_phone(browser, page):
    visit(browser, page, width=390)
    assert not browser.evaluate(OVERFLOWS)
    links = "[...document.querySelectorAll('a[href^=\"#\"]')].map(a => a.getAttribute('href').slice(1))"
    assert browser.evaluate(f"{links}.filter(id => !document.getElementById(id))") == []
    clipped = """[...document.querySelectorAll('.lanes text')]
        .filter(e => e.getBoundingClientRect().right > e.ownerSVGElement.getBoundingClientRect().right)
        .map(e => e.textContent)"""
    assert browser.evaluate(clipped) == []


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize(("name", "selector", "number"), [("staircase", ".point", 42), ("checked", ".finding", 2)])
def test_sweep_points_and_findings_are_on_the_first_screen(browser, tmp_path, scheme, name, selector, number):
    visit(browser, render(getattr(samples, name)(), tmp_path), scheme)
    browser.screenshot(path=SCREENSHOTS / f"sample-{name}-{scheme}.png")
    tops = browser.evaluate(f"[...document.querySelectorAll('{selector}')].map(e => e.getBoundingClientRect().top)")
    assert len(tops) == number and max(tops) < 1000


@pytest.mark.parametrize("width", [390, 1280])
def test_a_check_opens_with_its_verdict_and_fits_the_screen(browser, tmp_path, width):
    long_key = "drain-blocked:Deployment/" + "a-long-name/" * 8
    result = samples.whole_check(samples.finding("check/drain", key=long_key, file="deploy/" * 20 + "gate.yaml"))
    visit(browser, render(result, tmp_path), width=width)
    assert browser.inner_text("h2") == "Failed with 1 error"
    assert not browser.evaluate(OVERFLOWS)
    browser.click(".situations >> text=drain")
    assert "drain" in browser.inner_text(":target h3")


def test_markup_is_shown_as_text(browser, tmp_path):
    page = render(samples.hostile(), tmp_path)
    assert visit(browser, page) == [page.as_uri()]
    assert browser.evaluate("document.querySelectorAll('script, img').length") == 0
    assert "<script>x</script>" in browser.evaluate("document.body.innerText")
