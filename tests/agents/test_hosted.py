"""What the back ends for model servers send, and how they read what comes back."""

import gc
import inspect
import json
import socket
import subprocess
import sys
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ralph
from ralph.agents.backend import BackendSettings
from ralph.agents.failures import reset_time
from ralph.agents.specs import make_backend
from ralph.errors import AgentError
from tests.agents.asking import YES, ask, configure, summary
from tests.agents.hosted_rigs import (
    KEY,
    MODELS,
    Http,
    anthropic_events,
    error,
    events,
    ollama_lines,
    openai_events,
    serving,
)

OK = ("ok", YES)


def test_anthropic_gets_the_schema_and_the_key(box):
    with serving("anthropic", [OK]) as server:
        ask(box, "anthropic")
    (body,) = server.bodies
    (block,) = body["messages"][0]["content"]
    assert block["text"].startswith("The same in every call.\nIs it so?") and "cache_control" not in block
    assert body["output_config"]["format"]["schema"]["required"] == ["yes"]
    assert (body["model"], server.keys, box.verdicts()) == ("claude-sonnet-5-6", [f"Bearer {KEY}"], ["YES"])


@pytest.mark.parametrize("kind", ["anthropic", "openai"])
def test_a_missing_key_is_named_before_any_run(box, kind):
    with pytest.raises(ralph.UsageError, match=f"{kind.upper()}_API_KEY is not set"):
        ask(box, f"{kind}:some-model")
    assert not (box.home / "runs").exists()


@pytest.mark.parametrize(
    ("variable", "value"),
    [("OPENAI_BASE_URL", "localhost:8000"), ("OPENAI_BASE_URL", "http://[x"), ("OPENAI_API_KEY", "“sk-curly”")],
)
def test_a_malformed_variable_is_named(box, monkeypatch, variable, value):
    with serving("openai", [OK]), monkeypatch.context() as patch:
        patch.setenv(variable, value)
        with pytest.raises(ralph.UsageError, match=variable):
            ask(box, "openai:some-model")


@pytest.mark.parametrize(
    ("kind", "response", "words"),
    [
        ("anthropic", error("", 429, details={"error_code": "enforced_spend_limit_reached"}), "spending cap"),
        ("anthropic", error("", 400, "Your credit balance is too low"), "spending cap"),
        ("anthropic", error("", 404, "model: x", type="not_found_error"), "does not know"),
        ("anthropic", error("", 403), "ANTHROPIC_API_KEY"),
        ("openai", error("", 429, code="insufficient_quota"), "spending cap"),
        ("openai", error("", 400, "API key not valid"), "OPENAI_API_KEY"),
        ("openai", error("", 400, "x is not a valid model ID"), "does not know"),
        ("openai", events({"error": {"code": 402, "message": "no credits"}}), "spending cap"),
        ("ollama", error("ollama", 404, "model 'tiny' not found"), "ollama pull tiny"),
    ],
)
def test_what_no_wait_can_mend_fails_at_once(box, kind, response, words):
    with serving(kind, [response]) as server:
        outcome = ask(box, server.spec, fallback=box.agent(), width=1)
    assert (outcome.status, outcome.rounds, len(server.bodies), box.calls()) == ("failed", 0, 1, [])
    assert words in outcome.reason


@pytest.mark.parametrize(
    ("kind", "response"),
    [
        ("anthropic", error("", 529, headers={"retry-after-ms": "10"})),
        ("anthropic", events(*anthropic_events(YES, None), {"type": "error", "error": {"type": "overloaded_error"}})),
        ("anthropic", events(*anthropic_events(YES, None), then="reset")),
        ("openai", events(*openai_events(YES, None), then="reset")),
        ("openai", Http({"error": {"code": 502, "message": "upstream"}})),
        ("openai", Http("<html>Bad gateway</html>", 502)),
        ("ollama", Http(ollama_lines(YES, None).body, then="reset")),
    ],
)
def test_an_outage_in_any_shape_costs_no_round(box, kind, response):
    with serving(kind, [response, ("ok", '{"yes": false}')]) as server:
        ask(box, server.spec)
    assert box.verdicts() == ["NO"]
    assert server.bodies[0] == server.bodies[1]


@pytest.mark.parametrize("kind", MODELS)
def test_a_server_that_was_never_there_is_named(box, monkeypatch, kind):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        configure(box, agents={"mine": {"spec": f"{kind}:x", "base_url": url}})
        outcome = ask(box, "mine", time_box="5s")
    assert (outcome.status, outcome.rounds) == ("failed", 0)
    assert f"never answered: no server answers at {url}" in outcome.reason


@pytest.mark.parametrize("kind", MODELS)
def test_a_web_page_is_no_reply(box, kind):
    with serving(kind, [Http(f"<html>{YES}</html>", headers={"content-type": "text/html"})]) as server:
        ask(box, server.spec)
    assert box.verdicts() == ["ERROR"]
    assert f"does not answer like the {kind} API" in summary(box)


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("anthropic", {"content": [{"type": "text", "text": YES}], "stop_reason": "end_turn"}),
        ("openai", {"choices": [{"message": {"content": YES}, "finish_reason": "stop"}]}),
    ],
)
def test_a_server_that_does_not_stream_is_read(box, kind, body):
    with serving(kind, [Http(body)]) as server:
        outcome = ask(box, server.spec)
    assert (box.verdicts(), outcome.usage.input_tokens, outcome.usage.cost_usd) == (["YES"], None, None)


@pytest.mark.parametrize(
    ("kind", "field", "status", "rejected"),
    [
        ("openai", "response_format", 400, 3),
        ("openai", "response_format", 500, 3),
        ("openai", "stream_options", 422, 1),
        ("anthropic", "output_config", 400, 1),
    ],
)
def test_a_form_that_the_server_rejects_is_not_sent_again(box, kind, field, status, rejected):
    with serving(kind, [lambda body: error(kind, status, f"{field} is unknown") if field in body else OK]) as server:
        ask(box, server.spec, max_rounds=2)
    assert box.verdicts() == ["YES", "YES"]
    assert [field in body for body in server.bodies] == [True] * rejected + [False, False]


def test_an_organisation_that_may_not_stream_loses_one_request(box):
    refusal = error("", 400, "Your organization must be verified to stream this model.", param="stream")
    usage = {"prompt_tokens": 100, "completion_tokens": 20}
    whole = Http({"choices": [{"message": {"content": YES}, "finish_reason": "stop"}], "usage": usage})
    with serving("openai", [lambda body: refusal if body["stream"] else whole]) as server:
        outcome = ask(box, server.spec, max_rounds=2)
    assert (box.verdicts(), outcome.usage.tokens) == (["YES", "YES"], 240)
    sent = [(body["stream"], "stream_options" in body, body["response_format"]["type"]) for body in server.bodies]
    assert sent == [(True, True, "json_schema"), *[(False, False, "json_schema")] * 2]


@pytest.mark.parametrize("status", [413, 429])
def test_a_request_over_the_rate_limit_is_neither_an_overflow_nor_an_outage(box, status):
    said = "Request too large for x in organization org-1 on tokens per min (TPM): Limit 30000, Requested 30601."
    with serving("openai", [error("", status, said, type="tokens", code="rate_limit_exceeded")]) as server:
        ask(box, server.spec)
    assert (box.verdicts(), len(server.bodies)) == (["ERROR"], 1)
    assert "Raise that limit" in summary(box) and "Limit 30000" in summary(box) and "context" not in summary(box)


@pytest.mark.parametrize("kind", ["anthropic", "openai"])
@pytest.mark.parametrize(
    "event",
    [
        {"type": "error", "error": {"code": 502, "message": "upstream"}},
        {"type": "content_block_delta", "delta": {"text": 5}, "choices": [{"delta": {"content": 5}}]},
    ],
)
def test_a_stream_that_breaks_is_not_left_to_the_garbage_collector(kind, event):
    def half_read():
        found = (one for one in gc.get_objects(generation=0) if inspect.isgenerator(one) and one.gi_suspended)
        return [one.__qualname__ for one in found if "iter_bytes" in one.__qualname__]

    with serving(kind, [events(event, event)]) as server:
        backend = make_backend(BackendSettings(server.spec))
        backend.prepare(print)
        gc.disable()
        try:
            with pytest.raises(AgentError) as raised:
                backend.call(ralph.Request(role="vote", prompt="Is it so?"))
            assert raised.value.__context__ and half_read() == []
        finally:
            gc.enable()
            backend.close()


def test_anthropic_events_need_not_name_their_type(box):
    untyped = ({name: value for name, value in event.items() if name != "type"} for event in anthropic_events(YES))
    body = "".join(f"event: message\ndata: {json.dumps(event)}\n\n" for event in untyped)
    with serving("anthropic", [Http(body, headers={"content-type": "text/event-stream"})]) as server:
        outcome = ask(box, server.spec)
    assert (box.verdicts(), outcome.usage.tokens) == (["YES"], 120)


def test_no_sdk_is_loaded_until_its_agent_is_prepared():
    script = f"""
import sys
from ralph.agents.backend import BackendSettings
from ralph.agents.specs import make_backend
for kind in {[*MODELS, "cmd"]}:
    make_backend(BackendSettings(f"{{kind}}:x")).close()
assert sys.modules.keys().isdisjoint({list(MODELS)})
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_schema_that_the_server_ignores_is_enforced_here(box):
    with serving("openai", [("ok", '{"yes": "of course"}')]) as server:
        ask(box, server.spec)
    assert server.bodies[0]["response_format"]["json_schema"]["strict"] is True
    assert (box.verdicts(), len(server.bodies)) == (["ERROR"], 2)


def test_an_openai_refusal_is_quoted(box):
    refusal = [{"choices": [{"delta": {"refusal": part}}]} for part in ("I will", " not.")]
    with serving("openai", [events(*refusal, *openai_events(YES))]) as server:
        ask(box, server.spec)
    assert (box.verdicts(), summary(box)) == (["ERROR"], "the model refused: I will not.")


@pytest.mark.parametrize(
    ("kind", "response", "size"),
    [
        ("anthropic", error("", 400, "prompt is too long: 250000 tokens > 200000 maximum"), "200000"),
        ("openai", error("", 400, "This model's maximum context length is 8192 tokens"), "8192"),
        ("openai", events(*openai_events(YES, prompt_tokens=2048)), "2048"),
        ("ollama", error("ollama", 400, "the input length exceeds the context length"), "32768"),
        ("ollama", lambda body: ollama_lines(YES, prompt_eval_count=body["options"]["num_ctx"]), "16384"),
    ],
)
def test_a_prompt_that_does_not_fit_is_an_error_with_the_size(box, kind, response, size):
    with serving(kind, [response]) as server:
        ask(box, server.spec, text="word " * 3000)
    assert box.verdicts() == ["ERROR"]
    assert "context" in summary(box) and size in summary(box)


def test_a_count_that_is_round_by_chance_is_no_truncation(box):
    with serving("openai", [events(*openai_events(YES, prompt_tokens=count)) for count in (2048, 2056)]) as server:
        outcome = ask(box, server.spec, text="word " * 2000)
    assert (box.verdicts(), outcome.usage.input_tokens) == (["YES"], 2048 + 2056)


def test_ollama_grows_its_context_to_fit_and_lets_a_model_think(box):
    def by_size(body):
        return OK if body["options"]["num_ctx"] > 16384 else error("ollama", 400, "exceeds the context length")

    with serving("ollama", [by_size]) as server:
        server.shown["capabilities"] = ["completion", "thinking"]
        outcome = ask(box, server.spec, max_rounds=2)
    assert [body["options"]["num_ctx"] for body in server.bodies] == [16384, 32768, 32768]
    last = server.bodies[-1]
    assert (last["truncate"], last["shift"], last["think"], last["format"]["required"]) == (False, False, True, ["yes"])
    assert (box.verdicts(), outcome.usage.input_tokens, outcome.usage.cost_usd) == (["YES", "YES"], 200, None)


@pytest.mark.parametrize("kind", MODELS)
def test_a_named_server_gets_only_the_key_named_for_it(box, monkeypatch, kind):
    monkeypatch.setenv("ODDLY_NAMED", "odd-0123456789")
    echo = ("ok", f"{YES} odd-0123456789")
    with serving(kind, [OK]) as vendor, serving(kind, [echo], aimed=False) as other:
        there = {"spec": other.spec, "base_url": other.url, "effort": "low", "max_output_tokens": 77}
        configure(box, agents={"keyless": there, "keyed": there | {"key_env": "ODDLY_NAMED"}})
        ask(box, "keyless")
        ask(box, "keyed")
    assert (vendor.keys, other.keys) == ([], ["Bearer none", "Bearer odd-0123456789"])
    assert ": 77" in json.dumps(other.bodies[0]) and (kind == "ollama" or '"low"' in json.dumps(other.bodies[0]))
    for run in (box.home / "runs").glob("2*"):
        trail = box.git("log", "-p", cwd=run)
        assert "[redacted:ODDLY_NAMED]" in trail and "odd-0123456789" not in trail


@pytest.mark.parametrize(
    ("headers", "wait"),
    [
        ({"retry-after": "90"}, 90),
        ({"retry-after": "90", "retry-after-ms": "1500"}, 1.5),
        ({"x-ratelimit-remaining-tokens": "0", "x-ratelimit-reset-tokens": "6m0s"}, 360),
        ({"x-ratelimit-remaining-tokens": "5", "x-ratelimit-reset-tokens": "6m0s"}, None),
        ({"retry-after": "nan"}, None),
        ({"retry-after": "soon"}, None),
    ],
)
def test_a_stated_wait_is_read(headers, wait):
    before, found, after = time.time(), reset_time(headers), time.time()
    assert found is None if wait is None else before <= found - wait + 1e-3 <= after + 1e-2


@pytest.mark.parametrize(
    "text", ["Fri, 01 Jan 2100 00:00:00 GMT", "2100-01-01T00:00:00Z", "4102444800", "4102444800000"]
)
def test_a_stated_time_is_read(text):
    assert reset_time({"retry-after": text}) == 4102444800


@given(st.text() | st.floats().map(str) | st.datetimes().map(str))
def test_any_header_gives_a_time_or_nothing(text):
    assert isinstance(reset_time({"retry-after": text, "retry-after-ms": text}), float | None)
