import gc
import os
import shutil
import signal
import sys

import pytest
from hypothesis import HealthCheck, settings

from tests.support.sandbox import Sandbox, assert_replays
from tests.support.templates import compile_once

gc.set_threshold(50_000)  # at the default, looking for cycles takes a tenth of the time
settings.register_profile(
    "quick", max_examples=60, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

FOREIGN = (
    "ANTHROPIC_",
    "OPENAI_",
    "OLLAMA_",
    "GEMINI_",
    "GOOGLE_",
    "CLAUDE",
    "CODEX_",
    "OPENCODE_",
    "RALPH_",
    "GIT_",
    "XDG_",
)
CACHE = os.environ.get("XDG_CACHE_HOME", os.path.expanduser("~/.cache"))

# Under nohup or in the background these are ignored, and children would inherit that. A handler is not inherited.
for number in (signal.SIGHUP, signal.SIGINT):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


@pytest.hookimpl(wrapper=True)
def pytest_xdist_auto_num_workers():
    """Tests often wait for the disk or for a process."""
    return (yield) + 1


def pytest_collection_finish():
    gc.freeze()  # what is loaded by now stays to the end


@pytest.fixture(scope="session")
def shortcuts(tmp_path_factory):
    """A folder for the front of `PATH`, since git is looked up for each command, and `python3` may be a slow shim."""
    folder = tmp_path_factory.mktemp("bin")
    (folder / "git").symlink_to(os.path.realpath(shutil.which("git")))
    (folder / "python3").symlink_to(os.path.realpath(sys.executable))
    return folder


@pytest.fixture(scope="session")
def compiled_templates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("templates")
    compile_once(folder)
    return folder


@pytest.fixture(autouse=True)
def box(tmp_path, monkeypatch, request, compiled_templates, shortcuts):
    """Every test gets an empty folder, a temporary home and no keys. Every run that it makes must replay."""
    for name in list(os.environ):
        if name.startswith(FOREIGN) or name in ("PYTHONDONTWRITEBYTECODE", "NO_COLOR", "FORCE_COLOR", "MAKEFLAGS"):
            monkeypatch.delenv(name)
    sandbox = Sandbox(tmp_path, compiled_templates)
    monkeypatch.setenv("HOME", str(sandbox.user_home))
    monkeypatch.setenv("TMPDIR", str(sandbox.temp))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # for a project's own tests, which ralph runs
    if request.node.get_closest_marker("model") or request.node.get_closest_marker("contract"):
        monkeypatch.setenv("XDG_CACHE_HOME", CACHE)  # downloaded models are shared
    else:
        monkeypatch.delenv("HF_HOME", raising=False)
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    if not any(map(request.node.get_closest_marker, ("model", "contract", "package", "browser", "cluster"))):
        monkeypatch.setenv("PATH", str(shortcuts), prepend=os.pathsep)
        # Nothing here speaks TLS, and each HTTP client would parse every certificate of the machine.
        monkeypatch.delenv("SSL_CERT_FILE", raising=False)
        monkeypatch.setenv("SSL_CERT_DIR", str(sandbox.user_home))
    monkeypatch.chdir(sandbox.cwd)
    failures = request.session.testsfailed
    yield sandbox
    sandbox.end_processes()
    if not request.node.get_closest_marker("tampered"):
        assert_replays(tmp_path)
    if request.session.testsfailed == failures:
        sandbox.empty()
