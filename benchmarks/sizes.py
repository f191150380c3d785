"""Diffing a draft and matching tasks at the input limits, beside a tenth of that size, in CPU time."""

import random
import time
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from benchmarks.rig import interleave, row
from ralph.loops.run import backlog
from ralph.tasks.file import parse_tasks
from ralph.views.report.diffs import diff_lines
from ralph.views.round import diff
from ralph.workspace.onefile.draft import LARGEST, Draft

TIMES, BAR, MOST_TASKS = 5, 15, 5000

Edit = Callable[[list[str]], list[str]]


def _shuffled(lines: list[str]) -> list[str]:
    return random.Random(1).sample(lines, len(lines))


def _repeated(number: int) -> str:
    return f"name{random.Random(number).randrange(400):03}\n"


DRAFTS: dict[str, tuple[Callable[[int], str], Edit]] = {
    "400 different lines, every other one changed": (
        _repeated,
        lambda lines: [line.upper() if number % 2 else line for number, line in enumerate(lines)],
    ),
    "400 different lines, shuffled": (_repeated, _shuffled),
    "every line changed": ("row {:07}\n".format, lambda lines: [line.upper() for line in lines]),
    "no line twice, shuffled": ("row {:07}\n".format, _shuffled),
    "one huge line, shuffled": ("{:07} ".format, _shuffled),
}
PLANS: dict[str, Edit] = {
    "words added to each": lambda titles: [f"{title} (reviewed)" for title in titles],
    "words put before each, and shuffled": lambda titles: _shuffled([f"Seen: {title}" for title in titles]),
    "all renamed": lambda titles: [title.replace("Task", "Step") for title in titles],
}


def _draft(name: str, size: int) -> Callable[[], object]:
    """All three diffs of a candidate: for its mixed line ends, for the terminal, and for the report."""
    line, edit = DRAFTS[name]
    lines = [line(number) for number in range(size // len(line(0)))]
    old, new = "".join(lines), "".join(edit(lines))

    def work() -> object:
        draft = Draft(f"Title\r\n{old}\n").with_text(new)
        return draft, diff(old.encode(), new.encode(), "draft"), diff_lines(old, new)

    return work


def _plan(name: str, size: int) -> Callable[[], object]:
    """Reading the file before and after an agent's edit, matching the tasks, and ticking them all."""
    titles = [f"Task number {number} of the plan" for number in range(size)]
    before, after = ("".join(f"- [ ] {title}\n" for title in plan).encode() for plan in (titles, PLANS[name](titles)))

    def work() -> object:
        old, new = parse_tasks(before, "plan.md"), parse_tasks(after, "plan.md")
        done = {index: replace(task, progress="done") for index, task in enumerate(new.tasks)}
        return backlog.observe(list(map(backlog.Entry, old.tasks)), new.tasks, 0), new.marked(new.tasks, done)

    return work


def _cpu_seconds(work: Callable[[], object]) -> list[float]:
    start = time.process_time()
    work()
    return [time.process_time() - start]


def _compare(figure: str, prepare: Callable[[int], Callable[[], object]], size: int) -> None:
    trials = {"whole": partial(_cpu_seconds, prepare(size)), "tenth": partial(_cpu_seconds, prepare(size // 10))}
    found = interleave(trials, TIMES)
    row(figure, found["whole"], "a tenth of it", found["tenth"], BAR)


def main() -> None:
    for name in DRAFTS:
        _compare(f"A draft of 2 MB, {name}", partial(_draft, name), LARGEST)
    for name in PLANS:
        _compare(f"{MOST_TASKS:,} tasks, {name}", partial(_plan, name), MOST_TASKS)
