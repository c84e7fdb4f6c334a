import json
import os
import random
import subprocess
from itertools import combinations

import pytest
from playwright.sync_api import expect, sync_playwright

import toolcue

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
BEFORE, AFTER = ".worked .side:nth-child(1)", ".worked .side:nth-child(2)"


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
    page.on(
        "request", lambda request: request.url.split("#")[0] == file.as_uri() or faults.append(request.url)
    )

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
    strongest = page.locator(".worked .side").last.locator("tbody tr").first
    expect(strongest).to_contain_text("summarize_text")
    expect(strongest.locator("td").nth(1)).to_have_text(
        str(store.counts()["search_emails", "summarize_text"])
    )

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
    expect(page.locator(".lead")).to_contain_text("Routing would save little or nothing")
    assert "Routing would save little" in store.run("eval", "--tools", catalog)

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
    expect(page.locator(".subject .note")).to_have_text(f"Never called · Tokens: {tokens['git__blame']}")


def test_a_catalog_that_does_not_match_is_named_as_the_cause(store, open_report):
    store.learn(["load", "heat"])
    page = open_report("--tools", write_catalog(store, {"send_email": ""}))
    for section in ("#summary", "#learning", "#unused"):
        expect(page.locator(section)).to_contain_text("does not match the history")


def test_pairs_are_drawn_by_sessions_and_failures_show_their_retries(store, open_report):
    store.learn(["list"] * 9 + ["fetch"] * 9, steps=[0] * 9 + [1] * 9)
    store.learn(*[["list", "read"]] * 3)
    store.learn(["send", "send"], failed=[0])
    store.learn(["send", "send"], query="again", failed=[0, 1])
    page = open_report()
    expect(page.locator(".edge title").first).to_have_text("list → read. Sessions: 3")
    choose(page, "list")
    after = [
        ["Tool", "Count", "Share", "Sessions"],
        ["fetch", "81", "0.964", "1"],
        ["read", "3", "0.036", "3"],
    ]
    assert rows(page, AFTER) == after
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
    last = page.locator(".subject h3").inner_text()
    page.reload()
    expect(page.locator(".subject h3")).to_have_text(last)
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


def test_the_empty_pages_command_runs_as_written(browser, store, binary):
    store.folder /= "Åsa's $HOME"
    logs = store.folder / ".claude/projects/shop"
    logs.mkdir(parents=True)
    call = {"type": "tool_use", "id": "call-1", "name": "mcp__git__status", "input": {}}
    line = {
        "type": "assistant",
        "sessionId": "s",
        "uuid": "u",
        "message": {"role": "assistant", "content": [call]},
    }
    (logs / "s.jsonl").write_text(json.dumps(line) + "\n")
    with browser.new_page() as page:
        page.set_content(store.run("report"))
        command = page.inner_text("pre")
    home = {"HOME": str(store.folder), "PATH": str(binary.parent)}
    subprocess.run(command, shell=True, env=home, check=True)
    assert "git__status" in store.run("export", "--format", "sessions")


def test_every_tools_followers_are_those_of_the_next_command(store, open_report):
    """Parallel steps, repeats, failures, ties, bare pairs and a host's own tools all change the counts."""
    chance, names = random.Random(3), [f"mcp__shop__tool_{number}" for number in range(9)]
    for _ in range(12):
        steps = sorted(chance.choices(range(6), k=14))
        steps = [sorted(set(steps)).index(step) for step in steps]
        runs = [chance.choices([*names, "Bash"], k=14) for _ in range(2)]
        store.learn(*runs, steps=steps, failed=chance.sample(range(14), 3))
    (store.folder / "pair.jsonl").write_text(json.dumps({"pair": names[:2]}))
    store.run("learn", store.folder / "pair.jsonl")
    page, counts = open_report(), store.counts()
    tools = {before for before, _ in counts} - {"Bash"}
    assert len(tools) == 9
    for tool in tools:
        choose(page, tool)
        page.click(f"{BEFORE} .unfold")
        page.click(f"{AFTER} .unfold")
        before, after = (
            [[name.removesuffix(" (built in)"), *figures] for name, *figures in rows(page, f"{side} tbody")]
            for side in (BEFORE, AFTER)
        )
        printed = [line.split() for line in store.run("next", tool, "-k", "50").splitlines()[1:]]
        assert [[name, share] for name, _, share, _ in after] == printed
        shown = {(tool, name): int(count) for name, count, *_ in after}
        shown |= {(name, tool): int(count) for name, count, *_ in before}
        assert shown == {pair: count for pair, count in counts.items() if tool in pair}


def test_a_tool_that_never_worked_has_neighbours_and_a_row(store, open_report):
    store.learn(*([f"flaky_{number}"] * 4 for number in range(12)), failed=[0, 1, 2])
    store.learn(["open", "broken", "close"], ["open", "broken"], failed=[1])
    page = open_report()
    failures = rows(page, "#failures tbody")
    assert len(failures) == 11
    assert failures[-1] == ["broken never worked then close ×1", "2 of 2", "100%", "no retry", "1"]
    page.click("#failures >> text=Show all 13")
    assert len(rows(page, "#failures tbody")) == 13

    choose(page, "broken")
    expect(page.locator(".subject")).to_contain_text("Failed: all")
    assert rows(page, ".failed .side:nth-child(1) tbody") == [["open", "2"]]
    assert rows(page, ".failed .side:nth-child(2) tbody") == [["close", "1"]]
    expect(page.locator(".worked")).to_have_count(0)


@pytest.mark.parametrize("model", [[], ["--model", "gpt-5.5"]])
def test_the_estimate_is_that_of_eval_and_is_called_one(store, starter, open_report, model):
    store.run("learn", starter / "train.jsonl")
    options = ["--tools", starter / "tools.json", *model]
    page = open_report(*options)
    tasks = json.loads(store.run("eval", "--json", "--weight", "0", "--ranking", *options))
    tasks = tasks["reports"][0]["whole_tasks"]
    costs = {row["policy"]: [f"{row['bill']:.0%}", f"{row['searches']:.2f}"] for row in tasks["policies"]}
    expected = [costs["every_tool"], costs["search_alone"], costs["working_set_inline"]]
    assert [row[1:] for row in rows(page, "#summary tbody")] == expected
    expect(page.locator(".basis")).to_have_text("Estimate")
    expect(page.locator(".lead")).to_contain_text(f"about {expected[2][0]} of")
    expect(page.locator(".lead")).to_be_in_viewport()
    expect(page.locator("#summary")).to_contain_text(f"rules of {tasks['model']}.")


def converse(store, catalog, usage, **options):
    """One task of two model calls, whose replies give this usage."""
    session = toolcue.Adapter(catalog, store=store.folder / "store", **options).conversation()
    messages = [{"role": "user", "content": "search my emails"}]
    call = {"type": "tool_use", "id": "1", "name": "search_emails", "input": {}}
    for content in ([call], [{"type": "text", "text": "Done."}]):
        session.request("messages", model="claude-sonnet-5-5", messages=messages)
        session.reply({"type": "message", "role": "assistant", "content": content, "usage": usage})
        result = {"type": "tool_result", "tool_use_id": "1", "content": "None."}
        messages += [{"role": "assistant", "content": content}, {"role": "user", "content": [result]}]


def test_real_usage_comes_first_and_is_that_of_store_live(store, starter, binary, open_report):
    catalog = starter / "tools.json"
    usage = {"input_tokens": 70, "cache_read_input_tokens": 9_000, "cache_creation_input_tokens": 1_300}

    def check(basis, sides):
        page = open_report("--tools", catalog)
        command = [binary, "store", "live", "--store", store.folder / "store"]
        live = json.loads(subprocess.check_output([*command, "--json"]))
        keys = [
            "tasks",
            "fresh_tokens",
            "cached_tokens",
            "written_tokens",
            "bill",
            "dollars",
            "bill_per_task",
        ]
        expected = [
            [format(live[side][key], ".2f" if key == "dollars" else ",.0f") for side in sides]
            for key in [*keys, "estimated_bill_of_everything"]
        ]
        assert [row[1:] for row in rows(page, "#paid tbody")] == expected
        expect(page.locator(".basis")).to_have_text([basis, "Estimate"])
        last_sentence = subprocess.check_output(command, text=True).splitlines()[-1]
        (share,) = (word for word in last_sentence.split() if word.endswith("%"))
        expect(page.locator(".lead").first).to_contain_text(f" {share} of")

    converse(store, catalog, usage)
    check("Estimate", ["routed"])
    converse(store, catalog, usage | {"cache_creation_input_tokens": 5_000}, unrouted=1)
    check("Measured", ["routed", "unrouted"])


def test_one_workflow_takes_one_row_of_the_chains(store, open_report):
    course = ["create", "enrol", "announce", "upload"]
    store.learn(*[course] * 9, *[course[2:] + course[:2]] * 8, *[["enrol", "read", "announce"]] * 7)
    store.learn(*[["list", "read"]] * 3)
    assert len(json.loads(store.run("chains", "--json"))["chains"]) == 6
    chains = [row[0] for row in rows(open_report(), "#chains tbody")]
    assert chains == ["create → enrol → announce → upload and 4 variants", "list → read"]


def test_the_costliest_tool_is_named_and_a_dot_chooses_its_tool(store, open_report):
    small = [f"small_{number}" for number in range(7)]
    store.learn(small)
    page = open_report("--tools", write_catalog(store, dict.fromkeys(small, "") | {"huge": "word " * 900}))
    label, chart = page.locator("#costs text", has_text="huge"), page.locator("#costs svg").bounding_box()
    assert label.bounding_box()["x"] + label.bounding_box()["width"] <= chart["x"] + chart["width"]
    page.click("#costs .dot.unused")
    expect(page.locator(".subject h3")).to_have_text("huge")


def test_a_search_finds_a_name_however_its_words_are_joined(store, open_report):
    store.learn(["fs__read_files_fast"] * 3 + ["fs__file_reader"] * 2 + ["fs__read_file", "web-getPage", "+"])
    page = open_report()
    found = dict.fromkeys(["read-file", "readFile", "read file", "fs.read_file"], "fs__read_file")
    for typed, name in (found | {"get_page": "web-getPage", "+": "+"}).items():
        page.fill("#search", typed)
        expect(page.locator("#matches .tool").first).to_have_text(name)


def test_choosing_keeps_the_place_and_back_and_one_key_undo_it(store, starter, open_report):
    store.run("learn", starter / "train.jsonl")
    page = open_report("--tools", starter / "tools.json")
    subject, button, keys = page.locator(".subject h3"), page.locator("#chains .tool").last, page.keyboard
    button.focus()
    place = page.evaluate("scrollY")
    assert place > 500

    keys.press("Enter")
    expect(subject).to_have_text(button.inner_text())
    expect(subject).to_be_in_viewport()
    keys.press("Escape")
    expect(subject).to_be_hidden()
    expect(button).to_be_focused()

    for typed, name in [("git-push", "git_push"), ("search emails", "search_emails")]:
        keys.press("/")
        keys.type(typed)
        keys.press("Enter")
        expect(subject).to_have_text(name)
    keys.press("/")
    keys.type("git")
    second = page.locator("#matches .tool").nth(1).inner_text()
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        keys.press(key)
    expect(subject).to_have_text(second)

    for name in ("search_emails", "git_push"):
        page.go_back()
        expect(subject).to_have_text(name)
    page.go_back()
    expect(subject).to_be_hidden()
    page.go_forward()
    expect(subject).to_have_text("git_push")
    assert page.evaluate("scrollY") == place
