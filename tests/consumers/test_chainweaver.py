import json

import pytest

CHAIN = ["get_issue", "read_file", "post_comment"]


@pytest.fixture
def trace(store):
    """Ten runs of the chain among other calls, two of them with a failure."""
    store.learn(*([f"before_{run}", *CHAIN, f"after_{run}"] for run in range(8)))
    store.learn(CHAIN, CHAIN, failed=[1])
    # These would make an eleventh if sessions ran into each other.
    store.learn(CHAIN[:1], CHAIN[1:])
    return store.export("chainweaver")


def test_record_finds_the_planted_chain(trace, run_program):
    found = json.loads(run_program("chainweaver", "record", trace, "--format", "json"))
    assert [flow["occurrences"] for flow in found["candidates"] if flow["tools"] == CHAIN] == [10]


def test_mine_agrees_with_toolcue_chains(store, trace, run_program):
    found = json.loads(run_program("chainweaver", "traces", "mine", trace, "--format", "json"))
    (theirs,) = (flow for flow in found["candidates"] if flow["sequence"] == CHAIN)
    (ours,) = json.loads(store.run("chains", "--json"))["chains"]
    assert (theirs["support"], theirs["sessions"], theirs["success_rate"]) == (10, 10, 0.8)
    assert (ours["tools"], ours["count"], ours["sessions"], ours["success_rate"]) == (CHAIN, 10, 10, 0.8)


def test_odd_names_and_an_empty_store_are_accepted(store, run_program):
    def mined():
        file = store.export("chainweaver")
        return json.loads(run_program("chainweaver", "traces", "mine", file, "--format", "json"))[
            "candidates"
        ]

    assert mined() == []
    names = ['say "hi",\nthen', "line\u2028separator\x85"]
    store.learn(names, names, names)
    assert [flow["sequence"] for flow in mined()] == [names]
