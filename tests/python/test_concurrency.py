"""Threads, asyncio, forks and exit. What could hang runs in a process of its own."""

import asyncio
import fcntl
import threading
from concurrent.futures import ThreadPoolExecutor

import toolcue
from support import STARTER, script


def test_threads_share_a_router_and_lose_no_call(tools, tmp_path):
    router = toolcue.Router(tools, store=tmp_path, co_occurrence_weight="auto")

    def converse(number):
        session = router.session()
        session.ask("summarise my mail")
        router.insert({"name": f"extra_{number % 3}", "description": str(number)})
        for name in ("search_emails", "summarize_text"):
            assert session.route(budget=500)
            session.record(name)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(converse, range(100)))
    assert router.tracker.export() == {"search_emails": {"summarize_text": 100}}


def test_the_event_loop_runs_while_a_write_waits(tmp_path):
    tracker = toolcue.CoOccurrenceTracker(tmp_path, lock_timeout=60)
    tracker.record("a", "b")
    started = threading.Event()

    def write():
        started.set()
        tracker.record("a", "b")

    async def hold_and_release():
        with next(tmp_path.glob("*lock*")).open() as held:
            fcntl.flock(held, fcntl.LOCK_EX)
            writing = asyncio.create_task(asyncio.to_thread(write))
            await asyncio.to_thread(started.wait)
            # If the write kept the GIL, this could not run, the lock would stay held, and the write fail.
            await asyncio.sleep(0.05)
        await writing

    asyncio.run(hold_and_release())
    assert tracker.export() == {"a": {"b": 2}}


def test_children_forked_amid_busy_threads_route_and_record(tmp_path):
    source = f"""
        import os, signal, threading, toolcue
        router = toolcue.Router({str(STARTER / "tools.json")!r}, store="store", co_occurrence_weight="auto",
                                signals={{"mine": lambda session, catalog: {{"read_email": len(catalog) / 100}}}})
        inherited, stop = router.session(), threading.Event()
        inherited.ask("my mail")

        def keep_busy():
            while not stop.is_set():
                router.route_batch(["send mail"] * 4)
                router.insert({{"name": "extra", "description": os.urandom(4).hex()}})
                inherited.route()
                inherited.record("busy")

        threads = [threading.Thread(target=keep_busy) for _ in range(3)]
        for thread in threads:
            thread.start()
        statuses = []
        for _ in range(20):
            if (child := os.fork()) == 0:
                signal.alarm(120)
                router.remove("extra")
                found = router.route_batch(["send an email"] * 4)[3].names + inherited.route().names
                inherited.record("a")
                inherited.record("b")
                os._exit("send_email" not in found)
            statuses.append(os.waitpid(child, 0)[1])
        stop.set()
        print(set(statuses), router.tracker.export()["a"])
    """
    assert script(source, cwd=tmp_path).stdout == "{0} {'b': 20}\n"


def test_a_fork_waits_for_a_thread_that_is_inside():
    source = """
        import os, threading, toolcue
        inside, may_leave, order = threading.Event(), threading.Event(), []

        def slow(session, catalog):
            inside.set()
            may_leave.wait()
            order.append("left")
            return {}

        router = toolcue.Router([{"name": "ping"}], co_occurrence_weight="auto", signals={"slow": slow})
        session = router.session()
        threading.Thread(target=session.route).start()
        inside.wait()
        threading.Timer(0.2, may_leave.set).start()
        if os.fork() == 0:
            print(order, session.transcript, flush=True)
            os._exit(0)
        os.wait()
    """
    assert script(source).stdout == "['left'] {'turns': []}\n"


def test_a_child_that_is_forked_while_a_fit_saves_stores_its_calls(tmp_path):
    source = f"""
        import fcntl, os, time, toolcue
        store = {str(tmp_path)!r}
        router = toolcue.Router([{{"name": "ping"}}, {{"name": "pong"}}], store=store, co_occurrence_weight="auto")
        turns = [{{"query": "ping it", "calls": ["ping", "pong"]}}]
        router.tracker.learn([{{"session": str(number), "turns": turns}} for number in range(20)])
        # The fit is over in moments, and then waits a tenth of a second for the store.
        with open(store + "/lock") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            router.route("ping it")
            time.sleep(0.06)
            child = os.fork()
            if child == 0:
                router.session().record("ping")
                os._exit(0)
            fcntl.flock(lock, fcntl.LOCK_UN)
        print(os.waitpid(child, 0)[1], router.tracker.stats()["calls"])
    """
    assert script(source).stdout == "0 41\n"


def test_a_multiprocessing_pool_evaluates_after_the_parent_did():
    source = f"""
        import multiprocessing, toolcue

        def calls(_):
            return toolcue.evaluate_dataset({str(STARTER)!r}, weights=[0])["calls"]

        own = calls(None)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(calls, range(2)) == [own, own], own > 0)
    """
    assert script(source).stdout == "True True\n"


def test_the_interpreter_exits_cleanly_in_the_middle_of_a_background_fit():
    source = f"""
        import threading, time, toolcue
        fitting = threading.Event()

        def slow(session, catalog):
            if threading.current_thread() is not threading.main_thread():
                fitting.set()
                time.sleep(0.001)
            return {{}}

        router = toolcue.Router({str(STARTER / "tools.json")!r}, co_occurrence_weight="auto", signals={{"s": slow}})
        router.tracker.learn_logs({str(STARTER / "train.jsonl")!r})
        router.route("my mail")
        print(fitting.wait(120))
    """
    done = script(source)
    assert (done.stdout, done.stderr) == ("True\n", "")
