"""A fresh clone, a wheel built from the sdist, and a git URL: `make test-package`."""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from hatchling.metadata.core import ProjectMetadata
from hatchling.plugin.manager import PluginManager
from packaging import tags

from tests.conftest import CACHE
from tests.support.sandbox import CHECKOUT

pytestmark = pytest.mark.package

UV = Path(sys.executable).with_name("uv")


def sh(*command, cwd=None, code=0, **env):
    env = os.environ | {"UV_CACHE_DIR": f"{CACHE}/uv"} | env
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def clone(box):
    """What a clone would hold if all the checkout's files were committed."""
    origin = box.root / "origin.git"
    box.git("init", "-q", "--bare", origin)
    for command in (["add", "-A"], ["commit", "-qm", "The checkout"]):
        box.git(f"--git-dir={origin}", f"--work-tree={CHECKOUT}", *command, cwd=CHECKOUT)
    box.git("clone", "-q", origin, box.root / "clone")
    return box.root / "clone"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_elsewhere_it_finds_its_own_files(box, clone, source):
    target = f"git+file://{clone}"
    if source == "wheel":
        sh(sys.executable, "-m", "build", "--installer", "uv", clone, PATH=f"{UV.parent}:{os.environ['PATH']}")
        (target,) = clone.glob("dist/*.whl")
    sh(UV, "venv", "--python", sys.executable, box.root / "venv")
    sh(UV, "pip", "install", "--python", box.root / "venv", "-c", clone / "requirements.lock", target)
    installed = box.root / "venv/bin/ralph"
    assert "are at supported versions\n" in sh(installed, "doctor", "--agent", box.agent())  # with the embedded model
    assert (
        json.loads(sh(installed, "drill", "why?", "--agent", box.agent(), "--max-rounds", 1, "--json", code=3))["calls"]
        == 6  # a question, three answers, the pick and the conclusion
    )
    sh(installed, "report", "-o", "report.html")
    assert "Cause 1-1." in (box.cwd / "report.html").read_text()
    sh(installed, "install-skill", CLAUDE_CONFIG_DIR=str(box.root / "claude"))
    assert list((box.root / "claude").rglob("*.md"))


def dependencies_on(monkeypatch, platforms):
    """What a build asks for on a machine that takes wheels of these platforms."""
    monkeypatch.setattr(tags, "platform_tags", lambda: iter(platforms))
    return ProjectMetadata(str(CHECKOUT), PluginManager()).core.dependencies


@pytest.mark.parametrize(
    ("target", "macos", "platforms", "embedded"),
    [
        ("x86_64-unknown-linux-musl", "", ["musllinux_1_2_x86_64"], False),
        ("aarch64-manylinux_2_28", "", ["manylinux_2_28_aarch64", "manylinux_2_17_aarch64"], True),
        ("x86_64-apple-darwin", "12.0", list(tags.mac_platforms((12, 0), "x86_64")), False),
        ("aarch64-apple-darwin", "13.0", list(tags.mac_platforms((13, 0), "arm64")), True),
    ],
)
def test_no_machine_compiles_and_each_gets_the_model_if_it_can(box, monkeypatch, target, macos, platforms, embedded):
    def resolve(needs, code):
        options = ["--python-platform", target, "--only-binary", ":all:", "-c", CHECKOUT / "requirements.lock"]
        env = {"MACOSX_DEPLOYMENT_TARGET": macos} if macos else {}
        return sh(UV, "pip", "compile", *options, box.write("needs.in", "\n".join(needs)), code=code, **env)

    assert ("xllamacpp==" in resolve(dependencies_on(monkeypatch, platforms), 0)) == embedded
    if not embedded:
        resolve(["xllamacpp"], 1)  # once it has a wheel there, hatch_build.py should say so


def test_without_the_embedded_model_the_rest_works(box, monkeypatch):
    needs = dependencies_on(monkeypatch, ["musllinux_1_2_x86_64"])
    sh(UV, "venv", "--python", sys.executable, box.root / "venv")
    sh(UV, "pip", "install", "--python", box.root / "venv", "-c", CHECKOUT / "requirements.lock", *needs)
    ralph = partial(sh, box.root / "venv/bin/python", "-m", "ralph", PYTHONPATH=str(CHECKOUT))
    assert "Cause 1-1." in ralph("drill", "why?", "--agent", box.agent(), "--answers", 1, "--max-rounds", 1, code=3)
    assert "--agent ollama:MODEL" in ralph("doctor", code=1)


def test_make_drill_builds_its_environment_and_passes_the_claim_untouched(box, clone):
    claim = """why does our $5 "checkout" `touch x` $(shell touch y) isn't #1?"""
    shown = sh("make", "drill", f"CLAIM={claim}", "ARGS=--max-rounds 1", cwd=clone, RALPH_AGENT=box.agent())
    assert json.loads((clone / "runs/latest/tree.json").read_text())["nodes"][0]["claim"] == claim
    assert "git -C runs/latest log" in shown
    assert box.git("status", "--porcelain", cwd=clone) == ""
    sh("make", "drill", cwd=clone, code=2)
