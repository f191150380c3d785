"""Real model servers with the small real model, on loopback, each in a child process that ends with the tests."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress

import pytest

from tests.contracts.install_servers import OLLAMA
from tests.support.fetch_model import model_path
from tests.support.sandbox import wait_for

KEY = "llama-0123456789abcdef"
CONTEXT = 4096
OLLAMA_DEFAULT_CONTEXT = 512

_LLAMA_CPP = """
import os, sys, xllamacpp
params = xllamacpp.CommonParams()
params.model.path, params.api_keys = sys.argv[1], [sys.argv[2]]
params.hostnames, params.port, params.n_ctx, params.n_parallel = ["127.0.0.1"], int(sys.argv[3]), int(sys.argv[4]), 1
params.cpuparams.n_threads = params.cpuparams_batch.n_threads = 1  # threads that share their cores spin
params.warmup, params.sampling.temp = False, 0
server = xllamacpp.Server(params)
print("ready", flush=True)
sys.stdin.read()
os._exit(0)
"""
_MODELFILE = '''FROM {model}
PARAMETER num_thread 1
PARAMETER temperature 0
PARAMETER stop "<|im_end|>"
TEMPLATE """<|im_start|>user
{{{{ .Prompt }}}}<|im_end|>
<|im_start|>assistant
"""
'''


def require_loopback():
    if not os.environ.get("TESTS_ON_LOOPBACK"):
        pytest.fail("Real servers run only with loopback as the whole network. Use `make test-contracts`.")


@contextmanager
def llama_cpp(folder):
    """Yields the address of llama.cpp's server, which asks for `KEY`."""
    port = _free_port()
    with _child([sys.executable, "-c", _LLAMA_CPP, model_path(), KEY, str(port), str(CONTEXT)], folder, {}) as log:
        wait_for(lambda: "ready\n" in log(), 180)
        yield f"http://127.0.0.1:{port}"


@contextmanager
def ollama(folder):
    """Yields the address of an Ollama server that has the small model as `tiny`."""
    if not OLLAMA.exists():
        pytest.fail("Ollama is not installed. Run `python -m tests.contracts.install_servers`.")
    env = {"OLLAMA_HOST": f"127.0.0.1:{_free_port()}", "OLLAMA_NO_CLOUD": "1", "HOME": str(folder)}
    env["OLLAMA_CONTEXT_LENGTH"] = str(OLLAMA_DEFAULT_CONTEXT)
    (folder / "Modelfile").write_text(_MODELFILE.format(model=model_path()))
    with _child([OLLAMA, "serve"], folder, env) as log:
        wait_for(lambda: "Listening on" in log(), 180)
        subprocess.run([OLLAMA, "create", "tiny"], cwd=folder, env=env, check=True, capture_output=True, timeout=300)
        yield env["OLLAMA_HOST"]


@contextmanager
def _child(command, folder, env):
    """Yields a function that reads its log, and fails once it has died."""

    def log():
        text = (folder / "log").read_text(errors="replace")
        assert child.poll() is None, text
        return text

    env = {"PATH": os.environ["PATH"], "HOME": str(folder)} | env
    with (
        (folder / "log").open("wb") as out,
        subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=out, stderr=out, process_group=0) as child,
    ):
        try:
            yield log
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
