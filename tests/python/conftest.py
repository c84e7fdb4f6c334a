"""Fixtures, and the settings that keep the frameworks off the network."""

import json
import os

import pytest
from provider import Provider

import postgres
import providers
from support import STARTER

pytest.register_assert_rewrite("apps")
os.environ.update(
    OPENAI_AGENTS_DISABLE_TRACING="1",
    LANGSMITH_TRACING="false",
    LANGCHAIN_TRACING_V2="false",
    OTEL_SDK_DISABLED="true",
    PYDANTIC_AI_NO_BANNER="1",
)


@pytest.fixture
def tools():
    return json.loads((STARTER / "tools.json").read_text())["tools"]


@pytest.fixture
def sessions():
    return [json.loads(line) for line in (STARTER / "train.jsonl").read_text().splitlines()]


@pytest.fixture(scope="session")
def postgres_url():
    with postgres.server() as url:
        yield url


@pytest.fixture
def provider_api():
    with providers.server() as mock:
        yield mock


@pytest.fixture
def provider():
    with Provider() as mock:
        yield mock
