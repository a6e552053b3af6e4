"""`report.html` in real headless Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from puzzletune.report.build import write_reports
from testbed.stored import (
    duel,
    tickets,
    write_batch,
    write_optimization,
    write_search,
    write_table,
    write_wide_search,
)
from tests.conftest import read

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
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as shared:
        yield shared


@pytest.fixture
def show(context):
    """Opens a folder's page. Any error, and any request for another file, fails the test."""
    page = context.new_page()
    problems = []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda r: "/report.html" in r.url or problems.append(r.url))

    def open_page(folder, view="", **options):
        write_reports(folder, **options)
        page.goto((folder / "report.html").as_uri() + view)
        return page

    yield open_page
    page.close()
    assert not problems


def test_the_grid_sorts_and_filters(show, tmp_path):
    page = show(write_batch(tmp_path, duel(8, 1, 3)))
    tasks = page.locator("#grid .name")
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
    expect(view).to_contain_text("What is 6 times 7?Key42")
    old, new = view.locator("article").all()
    assert old.bounding_box()["y"] == new.bounding_box()["y"]
    expect(old.locator(".outcome")).to_have_text("Run 2: early guess")
    for text in ("Answer41", "MissedMultiplies", "echo $((6 * 7))", "$0.20"):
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
    page.locator(".tree a", has_text="candidate 3").click()
    opened = page.locator("#candidate-c3")
    expect(opened.locator(".added")).to_have_text("+Be brief.")
    expect(opened.get_by_text("The failures share a cause")).to_be_visible()
    expect(page.get_by_text("It holds the answer to a training task.")).to_be_visible()
    page.select_option("#phase", index=1)
    expect(page.locator("#grid tbody th").first).to_contain_text("candidate 4 (best)")


def test_every_view_has_an_address(show, tmp_path):
    page = show(write_batch(tmp_path, duel(8, 1, 3, runs=2)))
    tasks, view = page.locator("#grid .name"), page.locator("dialog")
    page.select_option("#outcome", "differ")
    page.locator("#find").press_sequentially("k-0")
    for _ in range(2):
        page.get_by_role("button", name="Points").click()
    page.locator("#grid .run").nth(3).click()
    page.reload()
    expect(view.locator("h2")).to_have_text("task-08")
    expect(view.locator(".clicked .outcome")).to_have_text("Run 2: early guess")
    page.go_back()
    expect(view).to_be_hidden()
    expect(tasks.first).to_have_text("task-08")
    page.goto("about:blank")
    page.go_back()
    expect(page.locator("#find")).to_have_value("k-0")
    expect(page.locator("#outcome")).to_have_value("differ")
    expect(tasks).to_have_count(9)
    for _ in range(4):
        page.go_back()
    expect(tasks).to_have_count(12)
    expect(page.locator("#find")).to_have_value("")
    expect(page.locator("#outcome")).to_have_value("")


def test_an_address_that_fits_nothing_says_so(show, tmp_path):
    address = "#phase=x&show=with:x&sort=gain:x&pages=-1&task=x&at=x%22%5D&%zz"
    page = show(write_batch(tmp_path, duel(2, 0, 0)), address)
    expect(page.locator("#grid .run:not(.dimmed)")).to_have_count(4)
    notice, view = page.locator("#notice"), page.locator("dialog")
    expect(notice).to_contain_text("no phase “x” and no filter “with:x” and no column “gain:x”")
    for address, missing in {
        "task=x": "task “x”",
        "task=task-00&arm=x": "arm “x”",
        "task=task-00&beside=y": "arm “y”",
        "task=task-00&arm=best&run=7": "run 7 of “best” on “task-00”",
        "slice=label:x": "slice “label:x”",
    }.items():
        page.evaluate("address => location.hash = address", address)
        expect(notice).to_contain_text(f"This report has no {missing}.")
        expect(view).to_be_hidden()
    page.click("#dismiss")
    expect(notice).to_be_hidden()


def test_regressions_of_one_of_several_challengers(show, tmp_path):
    scores = {
        "baseline": {"a": [1, 1], "b & c": [0, 1], "d": [0, 0]},
        "bold": {"a": [0, 0], "b & c": [1, 1], "d": [0, 0]},
        "shy": {"a": [1, 1], "b & c": [0, 0], "d": [1, 1]},
        "script": {"a": [1, 1], "b & c": [1, 1], "d": [1, 1]},
    }
    page = show(write_batch(tmp_path, scores, settings={"script": {"mode": "mock"}}))
    tasks, view = page.locator("#grid .name"), page.locator("dialog")
    expect(page.locator("#grid thead .gain")).to_have_count(2)
    page.get_by_role("button", name="Points of shy").click()
    expect(tasks).to_have_text(["d", "a", "b & c"])
    page.select_option("#outcome", label="Where bold (real) did worse")
    expect(tasks).to_have_text(["a"])
    page.click("#changes summary")
    page.get_by_role("region", name="Most regressed: shy").get_by_role("link").click()
    expect(view.locator("h2")).to_have_text("b & c")
    expect(view.locator(".outcome")).to_have_text(["Run 2: passed", "Run 1: early guess"])
    page.select_option("#beside", "bold")
    expect(view.locator("h3")).to_have_text(["bold (real)", "shy (real)"])
    page.select_option("#beside", label="Nothing")
    expect(view.locator("article")).to_have_count(1)
    page.click("#close")
    expect(tasks).to_have_text(["a"])
    page.select_option("#outcome", "worse:shy")
    page.locator("#grid .run").first.click()
    expect(view.locator("h3")).to_have_text(["baseline (real)", "shy (real)"])


def test_the_tiles_agree_when_an_arm_lacks_scores(show, tmp_path):
    scores = {"baseline": {"a": [1], "b": [0]}, "best": {"a": [1], "b": [None]}}
    page = show(write_batch(tmp_path, scores))
    assert page.locator(".tiles .value").all_inner_texts()[:3] == ["100.0%", "100.0%", "Same"]
    expect(page.locator(".tiles")).to_contain_text("on 1 shared task")


def test_a_wide_search_puts_its_winner_first(show, tmp_path):
    best = write_wide_search(tmp_path)
    page = show(tmp_path, "#phase=search")
    page.set_viewport_size({"width": 390, "height": 800})
    rows = page.locator("#grid tbody tr")
    expect(rows.first).to_contain_text("candidate 58 (best)+ Before you submit")
    expect(page.locator("#search > p").first).to_contain_text("60 candidates (30 dropped)")
    expect(page.locator("#rules").get_by_text("Check it.")).to_be_visible()
    expect(page.locator("#rules").get_by_text("Hurry.")).to_be_hidden()
    expect(page.locator("#unmended")).to_contain_text("It misreads grids.")
    for part in (".tree .best circle", "#grid .run"):
        assert page.locator(part).first.bounding_box()["x"] < 390
    rows.first.locator(f'.tried:has-text("{first_task(tmp_path, best)}") .run').last.click()
    expect(page.locator("#beside option:checked")).to_contain_text("(parent)")
    page.click("#close")
    page.select_option("#outcome", "dropped")
    expect(rows).to_have_count(30)
    rows.first.get_by_role("link").click()
    expect(page.locator(".candidate[open] > summary")).to_contain_text("it lost to its parent")
    expect(page.locator(".candidate[open]")).to_be_in_viewport()


def first_task(folder, candidate):
    """One that the candidate's parent ran too."""
    [parent] = [
        c["parent"] for c in read(folder / "search.json")["candidates"] if c["id"] == candidate
    ]
    own, parents = (
        {p.name for p in (folder / "search" / n).iterdir()} for n in (candidate, parent)
    )
    return max(own & parents, key=len)


def test_the_winning_prompt_is_copied_whole(show, tmp_path):
    text = "\n".join(f"  Rule {number}: keep <b> & go on." for number in range(2000)).strip()
    text += '\n\u2067שלום\u2069 \u202b\u200f"x"\u202c'
    write_search(tmp_path, text=text, best="c0")
    page = show(tmp_path)
    expect(page.locator("#winner h3")).to_contain_text("best_prompt.md")
    page.locator("#winner").get_by_role("button", name="Copy").click()
    expect(page.locator("#winner button")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == f"Solve the puzzle.\n{text}\n"
    page.evaluate(
        "navigator.clipboard.writeText('').then(() => navigator.clipboard.writeText = null)"
    )
    page.click("#winner .copy")
    assert page.evaluate("navigator.clipboard.readText()") == f"Solve the puzzle.\n{text}\n"


def test_a_long_rollout_reads_truly(show, tmp_path):
    steps = [("#..#\nWWii", "ls", "", "First I look.")] + [("", "ls", "")] * 229
    page = show(write_batch(tmp_path, {"solo": {"x": [1]}}, steps=steps), "#task=x")
    expect(page.locator("#models")).to_have_text("Model: scripted")
    expect(page.locator(".reasoning")).to_have_text("First I look.")
    expect(page.locator(".steps .gap")).to_contain_text("30 steps left out")
    for text in ("WWii", "What is 6 times 7?"):
        font = page.locator("dialog").get_by_text(text).evaluate("x => getComputedStyle(x).font")
        assert "monospace" in font


def test_a_bench_shows_its_findings_and_turns(show, cli, tmp_path):
    cli("bench", "fix-test", repeat=1, sandbox="namespace", out="out")
    page = show(tmp_path / "out")
    loops = page.get_by_role("region", name="Loops")
    expect(loops).to_contain_text("False approvals, of verified100.0% (1/1)0.0% (0/1)")
    expect(loops).to_contain_text("Wasted fraction0.0%60.0%")
    measures = page.locator(".figures tbody th").all_text_contents()
    assert len(measures) == len(set(measures))
    expect(page.locator("#grid .up")).to_have_count(0)
    page.locator("#grid .run").last.click()
    expect(page.locator(".clicked .turn").filter(has=page.locator(".down")).first).to_be_visible()
    expect(page.locator("dialog")).not_to_contain_text('"iteration"')
    redacted = write_reports(tmp_path / "out", redact=True)
    assert redacted.arms["baseline"].loop.false_approvals == 1
    assert "Nothing was read" not in (tmp_path / "out/report.html").read_text()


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
    for result in page.locator("#grid .run, #grid td.gain").all():
        box = result.bounding_box()
        assert box["x"] + box["width"] <= 360
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light
    page.click("#theme")
    assert page.evaluate(background) == light
    page.locator("#grid .run").first.click()
    assert page.locator("dialog").evaluate("view => view.scrollWidth <= view.clientWidth")


def test_a_long_model_name_does_not_push_an_arm_out_of_sight(show, tmp_path):
    scores = duel(2, 1, 0)
    page = show(write_batch(tmp_path, scores, settings={a: {"model": "m" * 90} for a in scores}))

    arms = page.get_by_role("region", name="Arms")

    assert arms.evaluate("table => table.scrollWidth <= table.clientWidth")


def test_a_long_redacted_grid_comes_in_pages(show, tmp_path):
    page = show(write_batch(tmp_path, {"solo": duel(130, 0, 0)["best"]}), redact=True)
    expect(page.locator("#shown")).to_have_text("130 tasks; the first 120 are shown")
    page.fill("#find", "task-")
    expect(page.locator("#shown")).to_contain_text("130 of 130 tasks match; the first 120")
    page.click("#more")
    page.locator("#grid .run").nth(129).click()
    expect(page.locator("dialog")).to_contain_text("left out of this report")


def test_a_slice_leads_to_its_failures_one_after_another(show, tmp_path):
    page = show(write_table(tmp_path, *tickets(runs=2)))
    view, refund = page.locator("dialog"), page.locator("#by-label tbody tr").first
    expect(refund).to_contain_text("refund 20 tasks")
    expect(refund.locator(".weak")).to_have_count(2)
    refund.get_by_role("link", name="24 failed").last.click()
    expect(page.locator("#shown")).to_have_text("12 of 60 tasks match, with 24 such rollouts")
    expect(page.locator("#grid tbody tr").first).to_contain_text("order 222.refundbaseline")
    page.click("#read")
    page.click("#next")
    page.keyboard.press("ArrowRight")
    expect(view.locator("#place")).to_have_text("3 of 12")
    expect(view.locator(".task")).to_contain_text("Ticket 8 is about order 888.Keyrefund")
    expect(view.locator(".clicked")).to_contain_text("best")
    expect(view.locator(".clicked")).to_contain_text("ReplyI would say billing.")
    expect(view).not_to_contain_text("command")
    page.go_back()
    expect(view).to_be_hidden()


def test_every_figure_leads_to_as_many_failures_as_it_says(show, tmp_path):
    rows, answers = tickets()
    key = {"city": "Oslo", "size": 2}
    for number, given in enumerate([key, key | {"size": 3}, {"city": "Rome", "size": 3}]):
        rows[f"json{number}"] = {"text": f"Order {number}", "key": key}
        for own in answers.values():
            own[f"json{number}"] = [given]
    page = show(write_table(tmp_path, rows, answers))
    links = page.evaluate("""[...document.querySelectorAll('#failures a[href*=failed]')].map(a => {
        a.click();
        return [parseInt(a.textContent), document.querySelectorAll('#grid tbody tr').length];
    })""")
    assert len(links) > 20
    assert [said for said, _ in links] == [found for _, found in links]


def test_the_matrix_the_keys_and_the_search_of_texts(show, tmp_path):
    page = show(write_table(tmp_path, *tickets()))
    tasks, matrix = page.locator("#grid .name"), page.locator(".matrix:visible")
    expect(matrix.locator("tbody tr").last.locator("td")).to_have_text(["12", "·", "8"])
    page.select_option("#confusion-arm", "baseline")
    matrix.locator("tbody tr").nth(1).get_by_role("link").last.click()
    expect(tasks).to_have_text(["t04"])
    page.get_by_role("button", name="gave no label").click()
    expect(tasks).to_have_text(["t01", "t04"])
    page.locator("#keys").get_by_role("link", name="Ticket 1 is about").click()
    expect(page.locator("dialog")).to_contain_text("Check this key")
    page.evaluate("location.hash = ''")
    for term, found in {"ORDER  555.": 1, "outage": 20, "billing": 33, "nothing": 0}.items():
        page.fill("#find", term)
        expect(tasks).to_have_count(found)


def test_four_long_names_on_a_phone(show, tmp_path):
    arms = [f"{'w' * 41}{number}" for number in range(4)]
    page = show(write_table(tmp_path, *tickets(arms)), "#task=t02")
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.locator("dialog").evaluate("view => view.scrollWidth <= view.clientWidth")
    page.click("#close")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    faults = page.evaluate("""[...document.querySelectorAll('.by-arm td')].flatMap(cell => {
        const box = cell.getBoundingClientRect();
        const head = cell.closest('table').rows[0].cells[cell.cellIndex].getBoundingClientRect();
        const astray = Math.abs(head.left - box.left) > 1 || box.right > 360;
        const faults = astray ? [cell.innerText] : [];
        const texts = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT);
        while (texts.nextNode()) {
            for (const number of texts.currentNode.data.matchAll(/[$\\d][\\d.,%/]+/g)) {
                const range = new Range();
                range.setStart(texts.currentNode, number.index);
                range.setEnd(texts.currentNode, number.index + number[0].length);
                const lines = range.getClientRects();
                if (lines.length > 1 || lines[0]?.right > box.right) faults.push(number[0]);
            }
        }
        return faults;
    })""")
    assert faults == []
    expect(page.locator("#grid tbody tr").first.locator(".arm-name:visible")).to_have_text(arms)


def test_a_batch_with_no_rollouts_yet(show, tmp_path):
    page = show(write_batch(tmp_path, {"solo": {"waiting": []}}))
    expect(page.locator("h1")).to_have_text("No rollout has been scored.")
