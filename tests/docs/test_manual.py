"""The manual's examples run, its links lead somewhere, and its reference is current."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ralph.store.folder import RunFolder
from ralph.system.text import one_line
from ralph.views.text import event_line
from tests.docs import reference
from tests.support.sandbox import CHECKOUT

PAGES = sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md"), *CHECKOUT.glob("examples/**/README.md")])
EXAMPLE = re.compile(r"^```(console|python)\n(.*?)^```", re.M | re.S)
RECORDED = re.compile(r"^<!-- from (\S+) -->\n```text\n(.*?)^```", re.M | re.S)
AGENT = """
reply = reply or {
    "revise": {"description": "A short one.", "text": "A short text.\\n"},
    "rewrite": {"description": "A short one.", "text": "A short text.\\n"},
    "grade": {"passed": False},
    "shorten": {"text": "We cannot ship."},
}.get(role, "Nothing to do.")
"""


def name(page):
    return str(page.relative_to(CHECKOUT))


@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=name)
def test_examples_run(box, page):
    shutil.copytree(CHECKOUT / "examples", box.cwd / "examples")
    box.git("init", "-q")
    (model := box.user_home / "my-model").write_text('#!/bin/sh\necho \'{"question": "Why?"}\'\n')
    model.chmod(0o755)
    env = os.environ | {
        "RALPH_AGENT": box.agent(AGENT),
        "RALPH_JUDGE": box.agent(AGENT, "judge"),
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), str(box.user_home), os.environ["PATH"]]),
    }
    for language, text in EXAMPLE.findall(page.read_text()):
        lines = re.findall(r"^\$ ((?:.*\\\n)*.*)", text, re.M)
        # In one shell, so that `cd` carries over. 3 and 4 are ordinary endings of a run.
        script = "".join(f"{line}\ncase $? in 0|3|4) ;; *) exit 1;; esac\n" for line in lines)
        command = [sys.executable, "-c", text] if language == "python" else ["bash", "-c", script]
        done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert done.returncode == 0 and (lines or language == "python"), f"{text}\n{done.stdout}\n{done.stderr}"


def test_links_lead_somewhere():
    for page in PAGES:
        prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", page.read_text(), flags=re.M | re.S)
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", prose):
            target = page.parent / path if path else page
            assert target.exists(), f"{name(page)} links to {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], (
                    name(page),
                    anchor,
                )


def test_the_command_reference_is_current():
    assert reference.PAGE.read_text() == reference.render(), "run `make docs`"


def test_each_command_has_an_example_in_its_help():
    assert not [context.command_path for context in reference.commands() if "Example" not in context.get_help()]


@pytest.mark.parametrize("command", ["drill", "refine", "plan", "run", "merge", "resume"])
def test_help_lists_every_option_once_and_the_everyday_ones_first(command):
    context = next(context for context in reference.commands() if context.info_name == command)
    text, options = context.get_help(), [param for param in context.command.params if param.opts[0].startswith("-")]
    assert re.findall(r"^(\w[^:\n]*):$", text, re.M)[0] == "Everyday options"
    listed = re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.M)
    assert sorted(listed) == sorted(["--help", *(next(o for o in option.opts if o[1] == "-") for option in options)])


@pytest.mark.parametrize("page", [page for page in PAGES if RECORDED.search(page.read_text())], ids=name)
def test_output_that_a_page_shows_is_that_of_its_recording(box, page):
    """A page may wrap lines, and leave out text with [...]."""
    for number, (bundle, shown) in enumerate(RECORDED.findall(page.read_text())):
        runs = box.cwd / str(number) / ".ralph/runs"
        box.git("clone", "-q", CHECKOUT / bundle, runs / "new")
        run = (runs / "new").rename(runs / RunFolder(runs / "new").info.id)
        (runs / "latest").symlink_to(run.name)
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        printed = [
            *map(event_line, RunFolder(run).events()),
            box.ralph("status", "latest", cwd=runs.parents[1], env={"PATH": path}).out,
            box.git("log", "--oneline", cwd=run),
        ]
        pieces = re.split(r"(?m)^\$ git .*|\[\.\.\.\]|^Run:|\n", shown)
        assert [piece for piece in pieces if one_line(piece) not in one_line(" ".join(printed))] == []
