"""`--on-end CMD`, and the manual's recipes for it."""

import json
import os
import re
import shlex
import shutil
import signal
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

import ralph
from tests.support.agents import Descender
from tests.support.sandbox import CHECKOUT, RALPH, wait_for

BEDROCK = 'if role == "answer": reply = {"kind": "bedrock", "category": "constraint"}'
SMALL = ("--answers", 1, "--skeptics", 1, "--min-depth", 0, "--max-rounds", 1)


def told(box):
    return (box.cwd / "told").read_text().split()


def test_it_gets_the_json_after_the_locks_are_released_and_changes_neither_stdout_nor_the_exit_code(box):
    command = f'cat > got.json; {shlex.join(RALPH)} revert "$RALPH_RUN" --to 0 && echo no luck; exit 7'
    done = box.ralph("drill", "why?", *SMALL, "--agent", box.agent(), "--on-end", command, "--json", code=3)
    assert (box.cwd / "got.json").read_text() == done.out and done.json["status"] == "limit"
    assert "warning: The --on-end command exited with 7: no luck" in done.err


def test_a_resume_keeps_the_command_until_another_is_named(box, caplog):
    box.write(".ralph/config.yaml", "on_end: echo config-$RALPH_STATUS >> told")
    ralph.drill("why?", ralph.DrillOptions(agent=Descender(), max_rounds=1))
    box.write(".ralph/config.yaml", "on_end: echo later-config >> told")
    for command in (None, "echo named >> told", None, "", None):
        ralph.resume(options=ralph.Options(agent=Descender(), on_end=command))
    assert told(box) == ["config-limit", "config-limit", "named", "named"]

    slow = ralph.Options(agent=Descender(), on_end="sleep 60", call_timeout="0.2s")
    assert ralph.resume(options=slow).status == "limit"
    assert "The --on-end command timed out after 0.2s" in caplog.text


def test_a_batch_runs_it_once_and_an_old_ending_is_not_told_again(box):
    box.write("claims.txt", "why?\nhow so?\n")
    box.write(".ralph/config.yaml", "on_end: cat > got.json; echo $RALPH_STATUS >> told")
    box.ralph("drill", "--claims", "claims.txt", *SMALL, "--agent", box.agent(), code=3)
    done = box.ralph("resume", "--max-rounds", 3, "--agent", box.agent(BEDROCK), "--json")
    box.ralph("resume")
    box.ralph("resume", done.json["items"][0]["run"], "--on-end", "echo asked >> told")
    assert told(box) == ["limit", "done", "asked"]
    assert (box.cwd / "got.json").read_text() == done.out


def test_it_runs_after_ctrl_c_which_can_then_end_it_too(box):
    agent = box.agent("import time; time.sleep(60)")
    process = box.start("drill", "why?", "--agent", agent, "--on-end", "echo $RALPH_STATUS > told; sleep 60")
    wait_for(box.calls)
    process.send_signal(signal.SIGINT)
    wait_for(lambda: (box.cwd / "told").exists() and told(box) == ["stopped"])
    process.send_signal(signal.SIGINT)
    assert "The --on-end command was stopped by Ctrl-C" in box.finish(process, code=130).err


def test_a_command_that_came_with_a_repository_needs_trust(box):
    config, options = box.write(".ralph/config.yaml", "on_end: echo ran >> told"), {"agent": Descender()}
    box.git("init", "-q")
    box.git("add", ".")
    with pytest.raises(ralph.UsageError, match="would run `echo ran >> told`"):
        ralph.drill("why?", ralph.DrillOptions(**options))
    ralph.drill("why?", ralph.DrillOptions(**options, max_rounds=1, on_end=""))
    config.unlink()
    ralph.resume(options=ralph.Options(**options))

    box.git("remote", "add", "origin", "elsewhere", cwd=box.latest)
    box.ralph("doctor", "--trust", box.latest, code=None)
    ralph.resume(options=ralph.Options(**options))
    resumed = box.latest / "resumed.json"
    resumed.write_text(json.dumps(json.loads(resumed.read_text()) | {"on_end": "echo ran >> told"}))
    with pytest.raises(ralph.UsageError, match="came with a repository"):
        ralph.resume(options=ralph.Options(**options))
    assert not (box.cwd / "told").exists()


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_manuals_recipes(box):
    posted = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            posted.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    for name in ("notify-send", "gh"):
        (program := box.user_home / name).write_text(f'#!/bin/sh\n{{ echo "$@"; cat; }} > "$HOME/{name}.txt"\n')
        program.chmod(0o755)
    box.write("PROMPT.md", "Export CSV.")
    box.git("init", "-q")
    box.git("add", ".")
    box.git("commit", "-qm", "start")
    box.git("init", "-q", "--bare", box.root / "remote")
    box.git("remote", "add", "origin", box.root / "remote")
    agent = box.agent('Path("export.py").touch(); reply = "<promise>COMPLETE</promise>"')
    notify, webhook, request = re.findall(r"--on-end '([^']*)'", (CHECKOUT / "docs/reports.md").read_text())

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        path = os.pathsep.join([str(box.user_home), str(Path(sys.executable).parent), os.environ["PATH"]])
        env = {"PATH": path, "WEBHOOK_URL": f"http://127.0.0.1:{server.server_port}", "no_proxy": "127.0.0.1"}
        done = box.ralph("run", "--agent", agent, "--branch", "csv-export", "--on-end", request, "--json", env=env)
        for command in (notify, webhook):
            box.ralph("resume", "--on-end", command, env=env)
    assert (box.user_home / "notify-send.txt").read_text().startswith(f"ralph: done {done.json['run']}\n")
    assert posted == [done.json]
    assert "--body-file -\n# run: Export CSV." in (box.user_home / "gh.txt").read_text()
    assert box.git("ls-tree", "--name-only", "csv-export", cwd=box.root / "remote") == "PROMPT.md\nexport.py\n"


@pytest.mark.parametrize(("command", "expected"), [("echo new >> told", ["old", "new", "new"]), ("", ["old"])])
def test_a_fork_takes_the_command_that_a_resume_set(box, command, expected):
    box.ralph("drill", "why?", *SMALL, "--agent", box.agent(), "--on-end", "echo old >> told", code=3)
    box.ralph("resume", "--on-end", command, code=3)
    box.ralph("fork", "--at", 1)
    box.ralph("resume", code=3)
    assert told(box) == expected
