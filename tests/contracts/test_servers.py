"""A real Ollama and a real llama.cpp server with the small real model. What it says is silly; ralph must stay right."""

import json

import pytest

from tests.agents.asking import ask, call_records, configure, summary
from tests.contracts import real_servers
from tests.contracts.real_servers import CONTEXT, KEY, OLLAMA_DEFAULT_CONTEXT

pytestmark = pytest.mark.contract


@pytest.fixture(scope="module")
def addresses(tmp_path_factory):
    real_servers.require_loopback()
    with (
        real_servers.ollama(tmp_path_factory.mktemp("ollama")) as ollama,
        real_servers.llama_cpp(tmp_path_factory.mktemp("llama")) as llama,
    ):
        yield ollama, llama


@pytest.fixture(autouse=True)
def agents(box, monkeypatch, addresses):
    ollama, llama = addresses
    monkeypatch.setenv("LLAMA_KEY", KEY)
    named = {
        "on-ollama": {"spec": "ollama:tiny", "base_url": ollama},
        "on-llama": {"spec": "openai:smol", "base_url": f"{llama}/v1", "key_env": "LLAMA_KEY"},
        "on-ollama-v1": {"spec": "openai:tiny", "base_url": f"http://{ollama}/v1"},
        "absent": {"spec": "ollama:absent", "base_url": ollama},
    }
    configure(box, agents={name: agent | {"max_output_tokens": 300} for name, agent in named.items()})


def whole_replies(box, role):
    """The replies that the server called complete. It enforces the schema, so each must be JSON."""
    calls = (path for path in box.latest.glob(f"rounds/*/{role}-*.call.json") if "flaw" not in path.read_text())
    return [json.loads(path.with_name(path.name.replace(".call.json", ".reply.txt")).read_text()) for path in calls]


def assert_heard(box):
    """The model may ramble until it is cut off, but no call may fail, and each is counted."""
    calls = call_records(box)
    assert {call.get("flaw") for call in calls} <= {None, "cut-off"}, box.git("log", "-p", cwd=box.latest)
    assert all(call["usage"]["input_tokens"] > 50 and call["usage"]["cost_usd"] is None for call in calls)
    assert KEY not in box.git("log", "-p", cwd=box.latest)


@pytest.mark.parametrize("agent", ["on-ollama", "on-llama"])
def test_a_drill(box, agent):
    # Given the full prompt, this model may ask no question at all, and then the other roles would go untried.
    box.write(".ralph/prompts/drill/question.md", 'Repeat this: {"question": "Why is the build slow?"}')
    box.ralph("drill", "why is the build slow?", "--agent", agent, "--max-rounds=1", "--answers=1", code=3)
    assert_heard(box)
    assert {tuple(reply) for reply in whole_replies(box, "question")} == {("question",)}
    assert any(call["role"] == "answer" for call in call_records(box))


@pytest.mark.parametrize(("agent", "judge"), [("on-ollama", "on-llama"), ("on-llama", "on-ollama")])
def test_a_judged_refine(box, agent, judge):
    draft = box.write("draft.md", "The tool copies files. TODO\n")
    box.write("criteria.yaml", "criteria:\n- Does the text say what the tool does?\n- {not_contains: TODO}\n")
    flags = ["--agent", agent, "--judge", judge, "--max-rounds=1"]
    assert box.ralph("refine", draft, "--criteria", "criteria.yaml", *flags, code=None).code in (0, 3)
    assert_heard(box)
    assert {type(reply["passed"]) for reply in whole_replies(box, "grade")} == {bool}
    assert any(call["role"] == "revise" for call in call_records(box))
    assert (draft.read_text() != "The tool copies files. TODO\n") == (box.verdicts() == ["KEEP"])


@pytest.mark.parametrize(("agent", "size"), [("on-ollama", 8192), ("on-llama", CONTEXT)])
def test_a_prompt_longer_than_the_context_is_an_error_that_names_it(box, agent, size):
    ask(box, agent, text="word " * 9000)
    assert box.verdicts() == ["ERROR"]
    assert "context" in summary(box) and str(size) in summary(box)


def test_ollama_sees_a_whole_prompt_that_its_openai_endpoint_cuts_down(box):
    ask(box, "on-ollama", text="word " * 700)
    assert call_records(box)[0]["usage"]["input_tokens"] > 700
    ask(box, "on-ollama-v1", text="word " * 700)
    assert box.verdicts() == ["ERROR"]
    assert f"context of {OLLAMA_DEFAULT_CONTEXT} tokens" in summary(box)


def test_a_bad_key_and_an_unknown_model_fail_at_once(box, monkeypatch):
    monkeypatch.setenv("LLAMA_KEY", "wrong-0123456789")
    assert "Check the key in LLAMA_KEY" in ask(box, "on-llama").reason
    assert "ollama pull absent" in ask(box, "absent").reason


@pytest.mark.parametrize("agent", ["on-ollama", "on-llama", "on-ollama-v1"])
def test_doctor_calls_it(box, agent):
    assert "answered in" in box.ralph("doctor", "--agent", agent, "--call").out
