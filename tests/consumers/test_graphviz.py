from xml.etree import ElementTree


def drawn(store, run_program, kind):
    """The labels of the nodes or edges that Graphviz drew."""
    picture = ElementTree.fromstring(run_program("dot", "-Tsvg", store.export("dot")))
    return sorted(text.text for text in picture.iterfind(f".//{{*}}g[@class='{kind}']/{{*}}text"))


def test_every_pair_is_drawn_with_its_count(store, starter, run_program):
    store.run("learn", starter / "train.jsonl")
    counts = store.counts()
    assert drawn(store, run_program, "node") == sorted({tool for pair in counts for tool in pair})
    assert drawn(store, run_program, "edge") == sorted(map(str, counts.values()))


def test_names_stay_text(store, run_program):
    names = ['"]; evil -> x; //', "<b>&amp;</b>", "ends\\", "\\N\\l", "窯"]
    store.learn([*names, "two\nlines"])
    assert drawn(store, run_program, "node") == sorted([*names, "two\\nlines"])


def test_an_empty_store_renders(store, run_program):
    assert drawn(store, run_program, "node") == []
