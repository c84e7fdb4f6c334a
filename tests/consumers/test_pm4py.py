import json

import pandas as pd
import pm4py


def discovered(store):
    table = pd.read_csv(store.export("csv"), dtype={"case:concept:name": str})
    return pm4py.discover_dfg(pm4py.format_dataframe(table))


def loaded(store):
    return pm4py.read_dfg(str(store.export("dfg")))


def test_both_files_give_the_graph_of_counts(store, starter):
    sessions = map(json.loads, (starter / "train.jsonl").read_text(encoding="utf-8").splitlines())
    # pm4py knows neither failures nor calls made together, so only the order of the calls is kept.
    store.learn(*([call for turn in session["turns"] for call in turn["calls"]] for session in sessions))
    edges, starts, ends = discovered(store)
    assert len(edges) > 50
    assert edges == store.counts()
    assert loaded(store) == (edges, starts, ends)


def test_names_stay_text(store):
    store.learn(['a,"b"', "0>1x3", "two\nlines", "=SUM(A1)"])
    assert set(discovered(store)[0]) == {
        ('a,"b"', "0>1x3"),
        ("0>1x3", "two\nlines"),
        ("two\nlines", "'=SUM(A1)"),
    }
    assert set(loaded(store)[0]) == {
        ('a,"b"', "0>1x3"),
        ("0>1x3", "two\\nlines"),
        ("two\\nlines", "=SUM(A1)"),
    }


def test_an_empty_store_loads(store):
    assert loaded(store) == ({}, {}, {})
    assert pd.read_csv(store.export("csv")).empty
