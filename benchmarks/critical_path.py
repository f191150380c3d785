"""A drill whose calls take 1 s, beside its critical path: question, then the answers at once, then select."""

import time

from benchmarks.rig import interleave, round_seconds, row, run, scratch

ROUNDS, TIMES = 3, 2

AGENT = """
cat > /dev/null; sleep 1
case $RALPH_ROLE in
    question) echo '{"question": "Why?"}';;
    answer) echo '{"kind": "descend", "claim": "Cause '$RALPH_ROUND-$RALPH_SLOT'."}';;
    select) echo '{"choice": 1, "deeper": true}';;
esac
"""


def _drill() -> list[float]:
    with scratch({"agent.sh": AGENT}) as project:
        args = ["drill", "Releases slip.", "--agent", "cmd:sh agent.sh", "--max-rounds", str(ROUNDS)]
        return round_seconds(project, args, "DESCEND")


def _three_calls() -> list[float]:
    with scratch({"agent.sh": AGENT}) as project:
        started = time.monotonic()
        run(["sh", "-c", "sleep 1; sleep 1; sleep 1"], project)
        return [time.monotonic() - started]


def main() -> None:
    found = interleave({"drill": _drill, "path": _three_calls}, TIMES)
    row("A drill round with calls of 1 s", found["drill"], "three sleeps of 1 s", found["path"], 1.1)
