"""Divide sessions into train and test by hashes, so that every run gives the same files."""

import hashlib
import re

from .records import Session, Split

TRAIN_PERCENT = 70
CAPS: dict[Split, int] = {"train": 10_000, "test": 2_000}


def digest(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], "big")


def side(session: Session) -> Split:
    in_train = digest(session.group or session.id) % 100 < TRAIN_PERCENT
    return session.split or ("train" if in_train else "test")


def query_key(session: Session) -> str:
    return " ".join(re.findall(r"\w+", " ".join(query for query, _ in session.turns).lower()))


def divide(sessions: list[Session]) -> dict[Split, list[Session]]:
    """Train and test. A train session that repeats a test query would leak its answer, and is dropped."""
    test = [s for s in sessions if side(s) == "test"]
    test_queries = {query_key(s) for s in test}
    train = [s for s in sessions if side(s) == "train" and query_key(s) not in test_queries]
    return {"train": train, "test": test}


def sample(sessions: list[Session], split: Split) -> list[Session]:
    """The sessions, shuffled and cut to the split's cap."""
    return sorted(sessions, key=lambda s: digest(f"sample:{s.id}"))[: CAPS[split]]
