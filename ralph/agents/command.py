"""`cmd:COMMAND`: any shell command, with the prompt on stdin and the reply on stdout."""

import json
import os
import re
import shlex
import subprocess
import tempfile
from pathlib import Path

from ralph.agents.backend import Backend, BackendSettings
from ralph.errors import FatalAgentError, UsageError
from ralph.protocol import Reply, Request
from ralph.system.durations import format_duration
from ralph.system.process import CANNOT_RUN, run_command
from ralph.system.text import one_line

_WORD = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s;&|<>()'"\\])+""", re.S)


class CommandAgent(Backend):
    can_edit = True
    reports_tokens = False

    def __init__(self, settings: BackendSettings) -> None:
        if not settings.argument.strip():
            raise UsageError("`cmd:` needs a command, such as --agent 'cmd:python agent.py'.")
        self.name = f"cmd:{settings.argument}"
        self._command = settings.argument
        self._started_in = settings.cwd

    def diagnose(self) -> str:
        """Looks for the command's first word, if it is a plain one, as the shell would."""
        word = re.match(r"\s*([\w./+-]+)(?:\s|$)", self._command)
        if word and subprocess.run(["/bin/sh", "-c", 'command -v "$1"', "sh", word[1]], capture_output=True).returncode:
            raise UsageError(f"{self.name} cannot be run, since `{word[1]}` was not found. Check the command and PATH.")
        return ""

    def call(self, request: Request) -> Reply:
        if request.schema is None:
            return self._run(self._command, request, request.cwd or self._started_in, None)
        with tempfile.TemporaryDirectory(prefix="ralph-", ignore_cleanup_errors=True) as scratch:
            schema, empty = Path(scratch, "schema.json"), Path(scratch, "empty")
            schema.write_text(json.dumps(request.schema))
            empty.mkdir()
            return self._run(_WORD.sub(self._absolute, self._command), request, empty, str(schema))

    def _absolute(self, word: re.Match[str]) -> str:
        """Typed calls run in an empty folder, yet `cmd:python agent.py` must find its script."""
        name = shlex.split(word[0])[0] if word[0].strip() else ""
        path = self._started_in / name
        if re.search("[./]", name) and not name.startswith("/") and os.path.isfile(path):
            return shlex.quote(str(path))
        return word[0]

    def _run(self, command: str, request: Request, cwd: Path, schema: str | None) -> Reply:
        env = {
            "RALPH_ROLE": request.role,
            "RALPH_ROUND": str(request.round),
            "RALPH_SLOT": str(request.slot),
            "RALPH_SCHEMA": schema,
            "RALPH_CWD": str(self._started_in),
        }
        done = run_command(
            command,
            stdin=request.prompt,
            cwd=cwd,
            env=env,
            timeout=request.timeout,
            family=request.family,
            cancelled=request.cancelled,
            on_chunk=None if schema else lambda chunk: request.activity(_last_line(chunk)),
        )
        if done.ok:
            return Reply(done.stdout, flaw="cut-off" if done.clipped and schema else None, transcript=done.stderr)
        output_tail = one_line((done.stderr or done.stdout)[-300:])
        if done.code in CANNOT_RUN and not done.stdout:
            raise FatalAgentError(f"{self.name} cannot be run ({output_tail}). Check the command and its permissions.")
        problem = f"timed out after {format_duration(request.timeout)}" if done.timed_out else f"exited {done.code}"
        message = f"the command {problem}{f': {output_tail}' if output_tail else ''}"
        return Reply(message, flaw="failed", transcript=done.stdout + done.stderr)


def _last_line(chunk: bytes) -> str:
    """Only whole lines, since redaction cannot know half of a key."""
    lines = chunk.rsplit(b"\n", 2)
    return lines[-2][:4000].decode(errors="replace") if len(lines) > 1 else ""
