"""The `anthropic` agent against llama.cpp's Messages API, which ignores the schema: only ralph's own check is left."""

import pytest

from tests.agents.asking import ask, call_records, configure
from tests.contracts import real_servers


@pytest.mark.model
def test_the_anthropic_agent_with_a_real_server(box, monkeypatch):
    with real_servers.llama_cpp(box.temp) as url:
        agent = {"spec": "anthropic:smol", "base_url": url, "key_env": "LLAMA_KEY", "max_output_tokens": 24}
        configure(box, agents={"real": agent})
        monkeypatch.setenv("LLAMA_KEY", "wrong-0123456789")
        assert "Check the key in LLAMA_KEY" in ask(box, "real").reason

        monkeypatch.setenv("LLAMA_KEY", real_servers.KEY)
        ask(box, "real", text="word " * 9000)
        assert str(real_servers.CONTEXT) in box.events()[-1]["summary"]

        outcome = ask(box, "real", text='Is water wet? Answer {"yes": true} or {"yes": false}.')
    calls = call_records(box)
    assert {call.get("flaw") for call in calls} <= {None, "cut-off"}
    assert outcome.usage.input_tokens > 40 and 0 < outcome.usage.output_tokens <= 24 * len(calls)
    said = "".join(path.read_text() for path in box.latest.glob("rounds/0001/*.reply.txt"))
    needed = {"YES": "true", "NO": "false", "ERROR": ""}[box.verdicts()[0]]
    assert said.strip() and needed in said
