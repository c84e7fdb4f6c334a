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
    strongest = page.locator(".side").last.locator("tbody tr").first
    expect(strongest).to_contain_text("summarize_text")
    expect(strongest.locator("td").last).to_have_text(str(store.counts()["search_emails", "summarize_text"]))

    page.locator(".node", has_text="git_push").click()
    expect(page.locator(".subject h3")).to_have_text("git_push")
    page.locator("#strength").fill("1")
    expect(page.locator(".node:visible")).to_have_count(2)
    expect(page.locator("#costs .dot")).to_have_count(
        len(json.loads((starter / "tools.json").read_text())["tools"])
    )
    expect(page.locator("#learning polyline")).to_have_count(2)


def write_catalog(store, descriptions):
    catalog = store.folder / "tools.json"
    catalog.write_text(
        json.dumps([{"name": name, "description": text} for name, text in descriptions.items()])
    )
    return catalog


def rows(page, selector):
    """The texts of each row that can be seen."""
    return [row.locator("th, td").all_inner_texts() for row in page.locator(f"{selector} tr:visible").all()]


def choose(page, typed):
    page.fill("#search", typed)
    page.press("#search", "Enter")


def test_it_opens_with_the_saving_and_lists_what_is_never_called(store, open_report):
    store.learn(["mcp__git__status", "mcp__git__diff"], query="what changed?")
    (store.folder / "pair.jsonl").write_text('{"pair": ["git__log", "git__diff"]}')
    store.run("learn", store.folder / "pair.jsonl")
    tools = {f"crm-tool_{size}": "word " * size for size in range(1, 13)}
    catalog = write_catalog(
        store, tools | {f"git__{name}": "" for name in ("status", "diff", "log", "blame")}
    )
    page = open_report("--tools", catalog)
    expect(page.locator(".lead")).to_have_text(store.run("eval", "--tools", catalog).splitlines()[0])

    audit = json.loads(store.run("audit", "--tools", catalog, "--json"))
    tokens = {row["name"]: str(row["tokens"]) for row in audit["tools"]}
    servers = [
        ["crm", "all 12", str(sum(int(tokens[name]) for name in tools))],
        ["git", "1 of 4", tokens["git__blame"]],
    ]
    assert rows(page, "#unused .folded:first-child tbody") == servers
    unused = [[name, tokens[name]] for name in [*reversed(tools), "git__blame"]]
    assert rows(page, "#unused .folded:last-child tbody") == unused[:10]
    page.click("#unused >> text=Show all 13")
    assert rows(page, "#unused .folded:last-child tbody") == unused
    expect(page.locator("#costs .dot.unused")).to_have_count(13)
    choose(page, "blame")
    expect(page.locator(".subject")).to_have_text(f"git__blameNever called · Tokens: {tokens['git__blame']}")


def test_a_catalog_that_does_not_match_is_named_as_the_cause(store, open_report):
    store.learn(["load", "heat"])
    page = open_report("--tools", write_catalog(store, {"send_email": ""}))
    for section in ("#summary", "#learning", "#unused"):
        expect(page.locator(section)).to_contain_text("does not match the history")


def test_pairs_are_ranked_by_sessions_and_failures_show_their_retries(store, open_report):
    store.learn(["list"] * 9 + ["fetch"] * 9, steps=[0] * 9 + [1] * 9)
    store.learn(*[["list", "read"]] * 3)
    store.learn(["send", "send"], failed=[0])
    store.learn(["send", "send"], failed=[0, 1])
    page = open_report()
    expect(page.locator(".edge title").first).to_have_text("list → read. Sessions: 3")
    choose(page, "list")
    after = [["Tool", "Sessions", "Steps"], ["read", "3 of 4", "3"], ["fetch", "1 of 4", "1"]]
    assert rows(page, ".side:last-child") == after
    assert rows(page, "#failures tbody") == [["send", "3 of 4", "75%", "1 of 2", "1"]]


def test_the_keyboard_chooses_and_no_row_is_hidden_without_a_sign(store, open_report):
    store.learn(
        *(["fs__read_all", f"next_{number}"] for number in list(range(12)) * 2), ["fs__read", "Fs__read"]
    )
    page = open_report()
    for typed, name in [("fs__read", "fs__read"), ("Fs__read", "Fs__read"), ("rea", "fs__read_all")]:
        choose(page, typed)
        expect(page.locator(":focus h3")).to_have_text(name)
    page.click("#neighbours >> text=Show all 12")
    assert len(rows(page, ".side tbody")) == 12
    expect(page.locator("#chains")).to_contain_text("These are the first 10.")

    page.locator(".node", has_text="next_7").press("Space")
    expect(page.locator(":focus h3")).to_have_text("next_7")


def test_on_a_phone_names_are_not_broken_and_only_the_picture_scrolls_sideways(store, open_report):
    names = [f"google_sheets__update_cell_range_{number}" for number in range(4)]
    store.learn(*[names + names[:1] * 2] * 3, failed=[1])
    page = open_report(
        "--tools", write_catalog(store, dict.fromkeys([*names, "google_maps__directions"], ""))
    )
    page.set_viewport_size({"width": 390, "height": 800})
    buttons = page.locator("#chains .tool, #loops .tool, #failures .tool, #unused .tool").all()
    assert len(buttons) >= 6 and max(button.bounding_box()["height"] for button in buttons) < 30
    overflow = "all => all.filter(one => one.scrollWidth > one.clientWidth + 1).map(one => one.innerText)"
    assert page.eval_on_selector_all("html, section, .wide:has(table), th, td", overflow) == []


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
