"""`report.html` in real headless Chromium."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from puzzletune.report.build import write_reports
from tests.support.stored import duel, write_batch, write_optimization

QUIET = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
MARKUP = "</script><!--<script>document.title='ran'</script><img src=x onerror=alert(1)>{{ 6*7 }}"

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        choices = ("chromium", "chromium-browser", playwright.chromium.executable_path)
        program = next(filter(None, map(shutil.which, choices)), None)
        if not program:
            assert not os.environ.get("PUZZLETUNE_REQUIRE_BROWSER"), "Chromium is not installed."
            pytest.skip("no Chromium is installed")
        launched = playwright.chromium.launch(executable_path=program, args=QUIET)
        yield launched
        launched.close()


@pytest.fixture(scope="module")
def context(browser):
    with browser.new_context() as shared:
        yield shared


@pytest.fixture
def show(context):
    """Opens a folder's page. Any error, and any request for another file, fails the test."""
    page = context.new_page()
    problems = []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda r: Path(r.url).name == "report.html" or problems.append(r.url))

    def open_page(folder, **options):
        write_reports(folder, **options)
        page.goto((folder / "report.html").as_uri())
        return page

    yield open_page
    page.close()
    assert not problems


def test_the_grid_sorts_and_filters(show, tmp_path):
    page = show(write_batch(tmp_path, duel(8, 1, 3)))
    tasks = page.locator("#grid tbody th")
    expect(page.locator("h1")).to_contain_text("Improved")
    expect(page.locator("#arm-chart .range")).to_have_count(2)
    expect(tasks).to_have_count(12)
    for first in ("task-00", "task-08"):
        page.get_by_role("button", name="Points").click()
        expect(tasks.first).to_have_text(first)
    page.select_option("#outcome", "differ")
    expect(tasks).to_have_count(9)
    page.select_option("#outcome", label="With: early guess")
    page.fill("#find", "TASK-1")
    expect(tasks).to_have_text(["task-10", "task-11"])


def test_the_keyboard_opens_both_arms_side_by_side(show, tmp_path):
    page = show(write_batch(tmp_path, duel(2, 0, 0, runs=2)))
    page.get_by_role("button", name="Points").focus()
    for key in ("Tab", "ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    view = page.locator("dialog")
    expect(view.locator("h2")).to_have_text("task-01")
    expect(view).to_contain_text("What is 6 times 7?")
    old, new = view.locator("article").all()
    assert old.bounding_box()["y"] == new.bounding_box()["y"]
    expect(old.locator(".outcome")).to_have_text("Run 2: early guess")
    for text in ("Answer41", "Key42", "MissedMultiplies", "echo $((6 * 7))", "$0.20"):
        expect(old).to_contain_text(text)
    new.locator("select").select_option(index=0)
    expect(new.locator(".outcome")).to_have_text("Run 1: passed")
    page.keyboard.press("Escape")
    expect(view).to_be_hidden()
    assert page.evaluate("document.activeElement.ariaLabel").startswith("task-01, baseline. Run 2")


def test_the_search_is_shown(show, tmp_path):
    page = show(write_optimization(tmp_path, duel(8, 0, 0)))
    expect(page.locator(".curve")).to_have_count(2)
    expect(page.locator(".tree a")).to_have_count(6)
    page.locator(".tree a", has_text="c3").click()
    opened = page.locator("details:target")
    expect(opened.locator(".added")).to_have_text("+Be brief.")
    expect(opened.get_by_text("The failures share a cause")).to_be_visible()
    expect(page.get_by_text("It holds the answer to a training task.")).to_be_visible()
    page.select_option("#phase", index=1)
    expect(page.locator("#grid thead")).to_contain_text("c4 (best)")


def test_markup_stays_text(show, tmp_path):
    name = "<img src=x onerror=alert(1)>"
    scores = {"baseline": {name: [0]}, "best": {name: [1]}}
    page = show(write_optimization(tmp_path, scores, text=MARKUP))
    page.locator("#grid .run").first.click()
    expect(page.locator("dialog h2")).to_have_text(name)
    expect(page.locator("dialog .output").first).to_have_text(MARKUP)
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 3)
    assert page.title() != "ran"


def test_the_policy_stops_any_other_script(context, tmp_path):
    write_reports(write_batch(tmp_path, duel(1, 0, 0)))
    file = tmp_path / "report.html"
    file.write_text(
        file.read_text().replace("<main>", "<script>document.title='ran'</script><main>")
    )
    with context.new_page() as page:
        page.goto(file.as_uri())
        expect(page.locator("#grid .run")).to_have_count(2)
        assert page.title() != "ran"


def test_phone_width_and_both_themes(show, tmp_path):
    scores = {arm: {"long" * 40: [0.5]} for arm in ("baseline", "best")}
    page = show(write_optimization(tmp_path, scores, text="wide" * 200))
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light
    page.click("#theme")
    assert page.evaluate(background) == light
    page.locator("#grid .run").first.click()
    assert page.locator("dialog").evaluate("view => view.scrollWidth <= view.clientWidth")


def test_a_long_redacted_grid_comes_in_pages(show, tmp_path):
    page = show(write_batch(tmp_path, {"solo": duel(130, 0, 0)["best"]}), redact=True)
    expect(page.locator("#shown")).to_have_text("120 of 130 tasks")
    page.click("#more")
    page.locator("#grid .run").nth(129).click()
    expect(page.locator("dialog")).to_contain_text("left out of this report")


def test_a_batch_with_no_rollouts_yet(show, tmp_path):
    page = show(write_batch(tmp_path, {"solo": {"waiting": []}}))
    expect(page.locator("h1")).to_have_text("No rollout has been scored.")
