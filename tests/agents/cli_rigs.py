"""Stand-ins for the agent CLIs, which play what the real ones printed (see tests/contracts/record_clis.py)."""

import contextlib
import functools
import json
import os
import shlex
import tempfile
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

RECORDED = Path(__file__).with_name("recorded")
SAID = "WHAT-THE-MODEL-SAID"
NAMES = ("claude", "codex", "gemini", "opencode")

# `mkdir` hands each call its number, also when several run at once.
_STAND_IN = """#!/bin/sh
folder={folder}; n=1
until mkdir "$folder/call-$n" 2>/dev/null; do n=$((n + 1)); done
call="$folder/call-$n"
printf '%s\\0' "$@" > "$call/args"; env -0 > "$call/env"; ls -A > "$call/files"; pwd > "$call/cwd"; cat > "$call/stdin"
echo $$ > "$call/pid"
[ -z "$GEMINI_CLI_HOME" ] || cp -RP "$GEMINI_CLI_HOME/.gemini" "$call/gemini"
[ "$n" -le {last} ] || n={last}
. "$folder/$n.sh"
"""


@functools.cache
def recorded(name):
    return json.loads((RECORDED / f"{name}.json").read_text())["calls"]


@dataclass(frozen=True)
class Call:
    """What a stand-in was given."""

    folder: Path

    def read(self, part):
        return (self.folder / part).read_text()

    @property
    def args(self):
        return self.read("args").split("\0")[:-1]

    @property
    def env(self):
        return dict(entry.split("=", 1) for entry in self.read("env").split("\0")[:-1])


class StandIn:
    """Each step of `script` is a recorded scenario with the model's text, a recording of its own, or shell code."""

    def __init__(self, box, name, script):
        self.folder = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=box.root))
        for index, step in enumerate(script, 1):
            (self.folder / f"{index}.sh").write_text(step if isinstance(step, str) else self._play(name, index, *step))
        program = self.folder / "bin" / name
        program.parent.mkdir()
        program.write_text(_STAND_IN.format(folder=shlex.quote(str(self.folder)), last=len(script)))
        program.chmod(0o755)
        self.path = f"{program.parent}{os.pathsep}{os.environ['PATH']}"

    @property
    def calls(self):
        return [Call(self.folder / f"call-{n + 1}") for n in range(len(list(self.folder.glob("call-*"))))]

    def _play(self, name, index, scenario, text):
        call = scenario if isinstance(scenario, dict) else {} if scenario == "hang" else recorded(name)[scenario]
        code = []
        for part, target in (("stdout", ""), ("stderr", ">&2"), ("log", '> "$GEMINI_CLI_HOME/../requests.log"')):
            if part in call:
                content = "".join(f"{line}\n" for line in call[part]).replace(SAID, json.dumps(text)[1:-1])
                (self.folder / f"{index}.{part}").write_text(content, encoding="utf-8")
                code.append(f'cat "$folder/{index}.{part}" {target}')
        return "\n".join([*code, "exec sleep 600" if call.get("exit") is None else f"exit {call['exit']}"])


@contextlib.contextmanager
def _rig(name, box, script):
    with mock.patch.dict(os.environ, PATH=StandIn(box, name, script).path):
        yield name


RIGS = {name: functools.partial(_rig, name) for name in NAMES}
UNDETECTABLE: set[tuple[str, str]] = set()
