"""A scripted `cmd:` agent. It logs each call, then runs a test's snippet, which sets `reply`.

The snippet sees `role`, `round`, `slot`, `prompt`, `attempt` (2 for a second call in the same slot) and `Path`.
For drill roles, `reply` starts as an answer that descends.

Importing `json` takes as long as all the rest, so only a snippet that names it pays for that.
"""

import os
import sys
from _json import encode_basestring_ascii, make_encoder


def dumps(value):
    """As `json.dumps` does."""
    return "".join(make_encoder({}, None, encode_basestring_ascii, None, ": ", ", ", False, False, True)(value, 0))


script, log = sys.argv[1:3]
prompt = sys.stdin.buffer.read().decode()
role, number, slot = os.environ["RALPH_ROLE"], int(os.environ["RALPH_ROUND"]), int(os.environ["RALPH_SLOT"])
call = {"role": role, "round": number, "slot": slot}
with open(log, "a+", encoding="utf-8") as file:
    file.seek(0)
    attempt = 1 + sum(line.startswith(dumps(call)[:-1] + ",") for line in file)
    os.write(file.fileno(), (dumps({**call, "prompt": prompt, "pid": os.getpid(), "cwd": os.getcwd()}) + "\n").encode())

scope = {**call, "prompt": prompt, "attempt": attempt, "os": os, "sys": sys}
scope["reply"] = {
    "question": {"question": f"Why, in round {number}?"},
    "answer": {"kind": "descend", "claim": f"Cause {number}-{slot}."},
    "select": {"choice": 1, "deeper": True},
    "skeptic": {"refuted": False},
    "conclude": {"text": "That is why.", "node": 0},
}.get(role, "")
with open(script, encoding="utf-8") as file:
    source = file.read()
if "json" in source:
    scope["json"] = __import__("json")
if "Path" in source:
    scope["Path"] = __import__("pathlib").Path
exec(source, scope)
sys.stdout.buffer.write((scope["reply"] if isinstance(scope["reply"], str) else dumps(scope["reply"])).encode())
