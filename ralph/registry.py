"""The built-in loops. Shared code reaches a loop only through this table, and imports it only when it is needed.

Each package has these modules. Those marked * are only for a loop that can run as a batch.

    api           CONFIG, job_of(folder), and * OPTIONS, plan_one(subject, options), batch_subjects(subjects)
    views.text    summary(folder), and * SUBJECT, batch_row(subject, result)
    views.live    board(folder)
    views.report  report(run)

Its command is the function `<name>` in `ralph/cli/<name>.py`, and its prompts are in `prompts/<name>/`.
"""

import importlib
from typing import Any, Literal

LOOPS = {
    "drill": "ralph.loops.drill",
    "refine": "ralph.loops.refine",
    "plan": "ralph.loops.plan",
    "run": "ralph.loops.run",
}


def module(loop: str, name: Literal["api", "views.text", "views.live", "views.report"]) -> Any:
    return importlib.import_module(f"{LOOPS[loop]}.{name}")
