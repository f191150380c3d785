"""The embedded model, for real: `make test-model`."""

import subprocess
from pathlib import Path

import pytest

from tests.support.sandbox import is_running, wait_for

pytestmark = pytest.mark.model


def test_with_no_key_it_drills_and_says_what_model_it_is(box):
    claim = 'why does our $5 "checkout" keep regressing?'
    result = box.ralph("drill", claim, "--max-rounds", 2, "--answers", 2, "--json", code=None)
    assert (result.json["rounds"], result.json["usage"]["cost_usd"]) == (2, 0)
    assert result.json["status"] in ("done", "limit", "stalled")
    assert "SmolLM2-135M-Instruct is a tiny model" in result.err
    assert "ERROR" not in box.verdicts()


def test_the_server_has_no_port_and_dies_with_ralph(box):
    listening = Path("/proc/net/tcp").read_text().count(" 0A ")
    process = box.start("drill", "why?", "--agent", "local")
    wait_for(box.latest.exists)
    (server,) = subprocess.check_output(["pgrep", "-P", str(process.pid), "-f", "serve.py"], text=True).split()
    assert Path("/proc/net/tcp").read_text().count(" 0A ") == listening
    process.kill()
    wait_for(lambda: not is_running(server))


def test_a_prompt_past_the_context_names_its_size(box):
    outcome = box.ralph("drill", "7 " * 9000, "--agent", "local", "--json", code=1).json
    assert "context of 8192 tokens" in outcome["reason"]


def test_a_file_that_is_no_model_is_refused(box):
    box.write("model.gguf", "not a model")
    assert "cannot load" in box.ralph("drill", "why?", "--agent", "local:model.gguf", code=2).err
    assert not box.home.exists()
