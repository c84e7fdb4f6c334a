"""Keys, tokens, and who may reach the proxy."""

import http.client
import subprocess

import anthropic
import pytest
from provider import call
from proxy_rig import CLAUDE, GPT, KEY, LOCAL, PATIENCE, TOOLCUE, Agent, path_of, raw, request, search

OTHER_KEY = "sk-second-0123456789"
TOKENS = {"ann": "a" * 32, "bo": "b" * 32}


def write_tokens(folder, *users):
    profiles = {"ann": "", "bo": 'profile = "careful"'}
    tables = (f'[users.{user}]\ntoken = "{TOKENS[user]}"\n{profiles[user]}\n' for user in users)
    (folder / "tokens.toml").write_text("".join(tables))
    (folder / "toolcue.toml").write_text('[profiles.careful]\ndeny = ["kiln__*"]\n')


@pytest.mark.parametrize("shares", [False, True])
def test_keys_share_no_conversation_and_unless_told_no_history(start, provider, shares):
    proxy = start("--verbose", *["--share-history"] * shares)
    first, second = (Agent(proxy, GPT, key=key, headers={"x-session-id": "same"}) for key in (KEY, OTHER_KEY))
    provider.script([raw(search("zebra")), call("kiln__share"), "Done.", call("wine__list")])
    first.ask("Hello")
    second.messages = list(first.messages)
    second.ask("More")
    assert b"zebra" not in provider.bodies[-1]
    assert {note["headers"]["authorization"] for note in provider.requests} == {
        f"Bearer {KEY}",
        f"Bearer {OTHER_KEY}",
    }
    stores = [proxy.store, *(path for path in proxy.store.glob("keys/*") if path.is_dir())]
    expected = [[["kiln__share"], ["wine__list"]]] if shares else [[["kiln__share"]], [["wine__list"]]]
    assert [proxy.learned(store) for store in stores] == expected
    for path in proxy.folder.rglob("*"):
        assert b"0123456789" not in str(path).encode() + (path.read_bytes() if path.is_file() else b"")


def test_a_key_that_the_provider_refuses_does_not_take_the_store(proxy, provider):
    provider.script([{"status": 401}, call("mail__read"), "Done.", call("mail__list")])
    with pytest.raises(anthropic.AuthenticationError):
        Agent(proxy, CLAUDE, key="mistyped").ask("Hello")
    # The two clients send the key in different headers.
    for model in (CLAUDE, GPT):
        Agent(proxy, model).ask("Hello")
    assert proxy.learned() == [["mail__read"], ["mail__list"]]


def test_a_token_chooses_the_profile_and_the_history_and_goes_no_further(start, provider, tmp_path):
    write_tokens(tmp_path, "ann", "bo")
    proxy = start("--tokens", "tokens.toml")
    for headers in ({}, {"x-toolcue-token": "c" * 32}, {"Authorization": f"Bearer {TOKENS['ann']}"}):
        assert proxy.send("/v1/models", headers=headers)[0] == 401
    assert proxy.send("/toolcue/health", method="GET") == (200, b"ok\n") and not provider.requests
    for user, ran in [("ann", ["kiln__share"]), ("bo", [])]:
        provider.script([raw(("kiln__share", {}))])
        agent = Agent(proxy, GPT, headers={"X-Toolcue-Token": TOKENS[user]})
        agent.ask("Hello")
        assert agent.names() == ran == proxy.calls(proxy.store / "users" / user)
    assert not any("x-toolcue-token" in note["headers"] for note in provider.requests)

    provider.script(["AAA" * 3])
    provider.stops_after, bo = "AAA", {"x-toolcue-token": TOKENS["bo"]}
    with proxy.open(path_of(LOCAL), request(LOCAL, stream=True), bo) as reply:
        write_tokens(tmp_path, "ann")
        with pytest.raises(http.client.IncompleteRead):
            reply.read()
    assert proxy.send("/v1/models", headers=bo)[0] == 401


def test_host_origin_and_size_are_checked(start, provider):
    proxy = start("--allow-host", "models.test", "--allow-origin", "https://app.test")
    assert proxy.send("/v1/models", headers={"Host": "other.test"})[0] == 403
    assert proxy.send("/v1/models", headers={"Origin": "https://other.test"})[0] == 403
    status, body = proxy.send(path_of(GPT), b" " * ((64 << 20) + 1))
    assert status == 413 and b"64 MiB" in body and not provider.requests
    allowed = {"Host": "models.test", "Origin": "https://app.test"}
    assert proxy.send(path_of(GPT), request(GPT), allowed)[0] == 200


@pytest.mark.parametrize(
    ("upstream", "options", "complaint"),
    [
        ("{}", ["--listen", "0.0.0.0:0"], "--tokens"),
        ("{}", ["--working-set", "inline", "--distinct"], "distinct"),
        ("{}?key=sesame", [], "no user, password or query"),
        ("localhost:1", [], "give a URL"),
    ],
)
def test_it_does_not_start_with_unsafe_or_bad_options(provider, tmp_path, upstream, options, complaint):
    command = [TOOLCUE, "proxy", "--upstream", upstream.format(provider.url), *options]
    done = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE, check=False
    )
    assert done.returncode == 1 and complaint in done.stderr and "sesame" not in done.stderr
