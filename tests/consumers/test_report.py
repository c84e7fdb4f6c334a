import json
import os
import random
from itertools import combinations

import pytest
from playwright.sync_api import expect, sync_playwright

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser(find_program):
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with sync_playwright() as playwright:
        flags = [*FLAGS, "--no-sandbox"] if is_root else FLAGS
        chromium = playwright.chromium.launch(executable_path=find_program("chromium"), args=flags)
        yield chromium
        chromium.close()


@pytest.fixture
def open_report(browser, store):
    """Opens the store's report, and fails the test on any console message, dialog or request."""
    page, faults, file = browser.new_page(), [], store.folder / "report.html"
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url == file.as_uri() or faults.append(request.url))

    def opened(*args):
        store.run("report", "--output", file, *args)
        page.goto(file.as_uri())
        return page

    yield opened
    page.close()
    assert faults == []


def test_searching_and_clicking_show_neighbours(store, starter, open_report):
    store.run("learn", starter / "train.jsonl")
    page = open_report("--tools", starter / "tools.json")
    page.fill("#search", "EMAILS search")
    page.click("#matches .tool")
    expect(page.locator(".subject h3")).to_have_text("search_emails")
    strongest = page.locator(".side").last.locator("tr").first
    expect(strongest).to_contain_text(f"summarize_text{store.counts()['search_emails', 'summarize_text']}")

    page.locator(".node", has_text="git_push").click()
    expect(page.locator(".subject h3")).to_have_text("git_push")
    page.locator("#strength").fill("1")
    expect(page.locator(".node:visible")).to_have_count(2)
    expect(page.locator("#costs .dot")).to_have_count(
        len(json.loads((starter / "tools.json").read_text())["tools"])
    )
    expect(page.locator("#learning polyline")).to_have_count(2)


def test_hostile_names_and_requests_stay_text(store, open_report):
    names = [
        "</script><script>alert(1)</script>",
        '"><img src=x onerror=alert(2)>',
        "<!--<script>",
        "' onmouseover='alert(3)",
        "__proto__",
    ]
    store.learn(names, names, names[:1] * 2, names[:1] * 2, query=names[1], failed=[1])
    catalog = store.folder / "tools.json"
    catalog.write_text(json.dumps([{"name": name} for name in names]))
    page = open_report("--tools", catalog, "--requests", "--title", names[0])
    for name in names:
        page.fill("#search", name)
        page.click("#matches .tool")
        expect(page.locator(".subject h3")).to_have_text(name)
        expect(page.locator("blockquote")).to_have_text(names[1])
    for target in page.locator(".node, #chains .tool").all():
        target.click()
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)


@pytest.mark.parametrize("skew", [0.3, 1.5])
def test_with_500_tools_no_labels_overlap_and_any_tool_is_found(store, open_report, skew):
    names = [f"server{number % 9}__a_rather_long_tool_name_{number:03}" for number in range(500)]
    chance, weights = random.Random(7), [1 / rank**skew for rank in range(1, 501)]
    store.learn(names, *(chance.choices(names, weights, k=8) for _ in range(500)))
    page = open_report()
    boxes = page.eval_on_selector_all(
        ".node rect", "all => all.map(one => one.getBoundingClientRect().toJSON())"
    )
    assert len(boxes) >= 10
    for a, b in combinations(boxes, 2):
        assert (
            a["right"] < b["left"]
            or b["right"] < a["left"]
            or a["bottom"] < b["top"]
            or b["bottom"] < a["top"]
        )
    page.fill("#search", "_499")
    page.press("#search", "Enter")
    expect(page.locator(".subject h3")).to_have_text(names[499])


def test_an_empty_report_gives_a_hint_in_light_and_dark(open_report):
    page, backgrounds = open_report(), set()
    expect(page.locator("section")).to_contain_text("toolcue learn")
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
