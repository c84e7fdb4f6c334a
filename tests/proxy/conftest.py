import pytest
from proxy_rig import TOOLCUE, GatedProvider, Proxy


@pytest.fixture
def provider():
    with GatedProvider() as provider:
        yield provider
        provider.gate.set()


@pytest.fixture
def start(provider, tmp_path):
    """Starts a proxy before the provider, with these options."""
    assert TOOLCUE.is_file(), f"{TOOLCUE} is missing: run `cargo build -p toolcue-cli`, or set TOOLCUE"
    started = []

    def start(*options, upstream=provider.url):
        started.append(Proxy(tmp_path, upstream, *options))
        return started[-1]

    yield start
    for proxy in started:
        proxy.stop()
        assert "panicked" not in proxy.log()


@pytest.fixture
def proxy(start):
    return start()
