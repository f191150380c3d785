"""Proof that a commit is the agent's: ralph gives the agent a committer name of its own.

Some agents, such as aider, set that name themselves. So git also logs the name with which each of their commands ran.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from ralph.system.files import read_if_there
from ralph.system.variables import variables_set

_NAME = "GIT_COMMITTER_NAME"
_MOVE_HEAD = {"am", "checkout", "cherry-pick", "commit", "commit-tree", "merge", "rebase", "reset", "revert", "switch"}


@dataclass
class _Command:
    start: int
    end: int = 0
    name: str = ""
    committer: str = ""


class AgentMark:
    def __init__(self, private: Path, run: str) -> None:
        self._name, self._log = f"ralph agent {run}", private / "agent-commands.jsonl"
        self._commands: list[_Command] | None = None

    def new_round(self) -> None:
        self._log.unlink(missing_ok=True)

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Through ralph's own environment, so that it also reaches what an agent written in Python starts."""
        try:
            with variables_set({_NAME: self._name, "GIT_TRACE2_EVENT": str(self._log), "GIT_TRACE2_ENV_VARS": _NAME}):
                yield
        finally:
            self._commands = None

    def is_on(self, committer: str, time: int) -> bool:
        """For a commit or an entry of the reflog."""
        if committer == self._name:
            return True
        if self._commands is None:
            self._commands = [command for command in self._logged() if command.name in _MOVE_HEAD]
        return any(one.committer == committer and one.start <= time <= one.end for one in self._commands)

    def _logged(self) -> list[_Command]:
        commands: dict[str, _Command] = {}
        for line in (read_if_there(self._log) or b"").splitlines():
            with suppress(ValueError, LookupError, TypeError):  # a killed git leaves half a line
                event = json.loads(line)
                time = int(datetime.fromisoformat(event["time"]).timestamp())
                command = commands.setdefault(event["sid"], _Command(time))
                command.end = time
                if event["event"] == "cmd_name":
                    command.name = event["name"]
                elif event.get("param") == _NAME:
                    command.committer = event["value"]
        return list(commands.values())
