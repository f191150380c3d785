"""Whoever reads ralph's output may go away."""

import os
from pathlib import Path

import pytest

from tests.refine.helpers import DRAFT


def unread(box, *args):
    """The exit code, with stdout and stderr on a pipe whose reader has left."""
    reader, writer = os.pipe()
    os.close(reader)
    process = box.start(*args, stdout=writer, stderr=writer)
    os.close(writer)
    return box.finish(process).code


def test_a_closed_pipe_changes_no_exit_code(box):
    (
        box.write("note.md", DRAFT),
        box.write("criteria.yaml", "- keywords: [service]\n"),
        box.write("claims", "a\n# b\nc\n"),
    )
    box.write("PROMPT.md", "Do it.\n"), box.git("init"), box.git("add", "-A"), box.git("commit", "-m", "Start")
    agent = ("--agent", box.agent(), "--max-rounds", 1)
    assert unread(box, "run", "--verify", "true", "--agent", "cmd:touch a; echo '<promise>COMPLETE</promise>'") == 0
    assert unread(box, "refine", "note.md", "--criteria", "criteria.yaml", *agent) == 0
    assert unread(box, "drill", "--claims", "claims", *agent) == 3
    assert unread(box, "drill", "why?", "--json", *agent) == 3
    assert box.verdicts() == ["DESCEND"]
    commands = [("log",), ("report", "--format", "md"), ("--help",), ("show", "absent")]
    assert [unread(box, *command) for command in commands] == [0, 0, 0, 2]


def test_a_run_needs_no_stdout_or_stderr_at_all(box):
    process = box.start(
        "drill", "why?", "--agent", box.agent(), "--max-rounds", 1, preexec_fn=lambda: os.closerange(1, 3)
    )
    box.finish(process, code=3)
    assert box.verdicts() == ["DESCEND"]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_output_lost_to_a_full_disk_is_an_error(box):
    with Path("/dev/full").open("wb") as full:
        assert "space" in box.finish(box.start("status", stdout=full), code=1).err
