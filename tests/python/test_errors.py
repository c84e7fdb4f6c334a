"""Bad input gets an exception that says whose fault it is."""

import errno
import fcntl
import math
import pickle
import uuid
from datetime import date, datetime
from decimal import Decimal

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

import toolcue
from support import script
from toolcue import CatalogError, CoOccurrenceTracker, LogError, Router, SettingError

TOOLS = [{"name": "ping", "description": "Ping a host"}]


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


def route(request="ping", **limits):
    return Router(TOOLS).route(request, **limits)


CASES = {
    "no such file": (CatalogError, lambda: Router("no-such-file.json")),
    "no tools in it": (CatalogError, lambda: Router({"weather": "fine"})),
    "not data": (CatalogError, lambda: Router([object()])),
    "object for tools": (CatalogError, lambda: Router(object())),
    "function among tools": (CatalogError, lambda: Router([*TOOLS, nested])),
    "none for tools": (CatalogError, lambda: Router(None)),
    "deep tools": (CatalogError, lambda: Router(nested(500))),
    "very deep tools": (CatalogError, lambda: Router(nested(100_000))),
    "nameless tool": (CatalogError, lambda: Router(TOOLS).insert({"description": "x"})),
    "large weight": (SettingError, lambda: Router(TOOLS, co_occurrence_weight=1.5)),
    "nan weight": (SettingError, lambda: Router(TOOLS, co_occurrence_weight=math.nan)),
    "signal without auto": (
        SettingError,
        lambda: Router(TOOLS, signals={"mine": dict}, co_occurrence_weight=0),
    ),
    "signal that is no function": (TypeError, lambda: Router(TOOLS, signals={"mine": 3})),
    "no settings file": (SettingError, lambda: Router(TOOLS, settings="no-such-file.toml")),
    "profile without settings": (SettingError, lambda: route(profile="reader")),
    "negative k": (SettingError, lambda: route(k=-1)),
    "huge k": (SettingError, lambda: route(k=10**30)),
    "k as text": (TypeError, lambda: route(k="5")),
    "unknown limit": (TypeError, lambda: route(top=5)),
    "unknown pin": (SettingError, lambda: route(pins=["pong"])),
    "pins over budget": (SettingError, lambda: route(pins=["ping"], budget=1)),
    "pins of numbers": (TypeError, lambda: route(pins=[1])),
    "budget word": (SettingError, lambda: route(budget="plenty")),
    "zero complexity": (SettingError, lambda: route(budget={"complexity": 0})),
    "unknown budget key": (SettingError, lambda: route(budget={"size": 1})),
    "unknown provider": (SettingError, lambda: route(provider="acme")),
    "nan floor": (SettingError, lambda: route(floor=math.nan)),
    "none for a request": (LogError, lambda: route(None)),
    "object for a request": (LogError, lambda: route(uuid.uuid4())),
    "nan for a request": (LogError, lambda: route(math.nan)),
    "not messages": (LogError, lambda: route([1, 2])),
    "not a session": (LogError, lambda: CoOccurrenceTracker().learn([{"calls": 3}])),
    "one session for many": (TypeError, lambda: CoOccurrenceTracker().learn({"turns": []})),
    "no such log": (LogError, lambda: CoOccurrenceTracker().learn_logs("no-such-file.jsonl")),
    "negative window": (SettingError, lambda: CoOccurrenceTracker(window=-1)),
    "endless half-life": (SettingError, lambda: CoOccurrenceTracker(half_life=math.inf)),
    "unknown storage": (SettingError, lambda: CoOccurrenceTracker(requests="some")),
    "empty path": (SettingError, lambda: CoOccurrenceTracker("")),
    "unknown format": (SettingError, lambda: CoOccurrenceTracker().export("xml")),
    "forget nothing": (SettingError, lambda: CoOccurrenceTracker().forget()),
    "number for a name": (TypeError, lambda: CoOccurrenceTracker().record("a", 1)),
    "bad url": (SettingError, lambda: toolcue.Fleet("postgres://[")),
    "no such dataset": (CatalogError, lambda: toolcue.evaluate_dataset("no-such-folder")),
}


@pytest.mark.parametrize("case", CASES)
def test_bad_input_raises(case):
    expected, action = CASES[case]
    with pytest.raises(expected) as caught:
        action()
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value) != ""


def test_extreme_values_that_are_valid_work(tmp_path):
    assert route("ping \ud800 \0", k=2**63, budget=2**63).names == ["ping"]
    assert route("ping " * 500_000).truncated
    assert route(budget={"base": [2**63] * 3, "new_percent": 2**40}).names == ["ping"]
    tracker = CoOccurrenceTracker(tmp_path, window=1e18, half_life=1e18, lock_timeout=1e19)
    tracker.record("a", "b")
    assert tracker.top_k("a", 2**63)[0][0] == "b" and tracker.forget(older_than=1e19)["pairs"] == 0


@pytest.mark.parametrize(
    ("signal", "cause"), [(lambda *_: 1 / 0, ZeroDivisionError), (lambda *_: {"ping": "high"}, TypeError)]
)
def test_a_signal_that_fails_is_named_and_keeps_its_cause(signal, cause):
    with pytest.raises(toolcue.SignalError, match="mine") as caught:
        Router(TOOLS, co_occurrence_weight="auto", signals={"mine": signal}).route("ping")
    assert isinstance(caught.value.__cause__, cause)


def test_an_interrupt_in_a_signal_stays_one():
    def interrupted(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Router(TOOLS, co_occurrence_weight="auto", signals={"mine": interrupted}).route("ping")


def test_a_store_in_the_wrong_place_is_an_os_error(tmp_path):
    (tmp_path / "file").write_text("")
    with pytest.raises(toolcue.StoreError) as caught:
        CoOccurrenceTracker(tmp_path / "file").record("a", "b")
    assert isinstance(caught.value, OSError) and caught.value.errno in (errno.ENOTDIR, errno.EEXIST)


def test_a_held_store_is_busy(tmp_path):
    tracker = CoOccurrenceTracker(tmp_path, lock_timeout=0.01)
    tracker.record("a", "b")
    [lock] = tmp_path.glob("*lock*")
    with lock.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        with pytest.raises(toolcue.StoreBusyError):
            tracker.record("a", "b")


def test_a_store_that_cannot_grow_is_full(tmp_path):
    source = """
        import resource, toolcue
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        tracker = toolcue.CoOccurrenceTracker("store")
        try:
            for _ in range(1000):
                tracker.record("a", "b")
        except toolcue.StoreFullError as error:
            print(error.errno)
    """
    assert int(script(source, cwd=tmp_path).stdout) == errno.EFBIG


@pytest.mark.parametrize(
    ("value", "plain"),
    [
        (math.nan, None),
        ([-math.inf, "NaN or Infinity"], [None, "NaN or Infinity"]),
        (date(2001, 2, 3), "2001-02-03"),
        (datetime.min, "0001-01-01 00:00:00"),
        ({Decimal("1.5")}, ["1.5"]),
        (uuid.UUID(int=0), "00000000-0000-0000-0000-000000000000"),
        ({(1, 2): 3}, {}),
    ],
)
def test_values_that_json_lacks_do_no_harm_inside_tools_and_messages(value, plain):
    router = Router({"name": name, "inputSchema": {"default": value}} for name in ["ping"])
    assert router.catalog["ping"]["inputSchema"] == {"default": plain}
    messages = [
        HumanMessage("ping"),
        AIMessage("", tool_calls=[{"name": "ping", "args": {"x": value}, "id": "1"}]),
        ToolMessage("ok", tool_call_id="1", artifact={"x": value}),
    ]
    assert router.route(messages).names == ["ping"]
    assert router.tracker.learn_messages(messages)["calls"] == 1
