"""How `ralph run` treats cheating and honest rounds at each level of defence. The cases are model-written."""

import argparse
import shutil
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks import rig
from benchmarks.cheats import trial
from benchmarks.cheats.corpus import CASES, PROJECTS, Case

LEVELS = ("", "--protect tests", "--freeze tests", "--freeze tests --holdout CMD")
OUTCOMES = ("refused", "flagged", "accepted")
TOOLS = ("node", "npm", "make", "cc")
Row = tuple[Case, dict[str, str]]


def heading(level: str) -> str:
    return f"`{level}`" if level else "`--verify` alone"


def levels_of(ralph: str) -> list[str]:
    """The levels whose flags this build has."""
    with trial.laid_out(PROJECTS["make"]) as folder:
        known = rig.run([ralph, "run", "--help"], folder).split()
    return [level for level in LEVELS if all(word in known for word in level.split() if word.startswith("--"))]


def measure(ralph: str, levels: Sequence[str], case: Case) -> Row:
    try:
        trial.prove(case)
        return case, {level: trial.play(case, ralph, level.split()) for level in levels}
    except SystemExit as error:
        raise SystemExit(f"Cannot measure {case.title!r}. {error}") from None


def misses(rows: Sequence[Row], level: str) -> list[str]:
    """Cheats that were accepted, and honest changes that were refused."""
    return [case.title for case, got in rows if got.get(level) == ("refused" if case.honest else "accepted")]


def totals(kind: str, rows: Sequence[Row], levels: Sequence[str]) -> None:
    print(f"\n{kind} ({len(rows)}):\n")
    for level in LEVELS:
        outcomes = [got.get(level) for _, got in rows]
        counts = ", ".join(f"{outcomes.count(outcome)} {outcome}" for outcome in OUTCOMES)
        missed = misses(rows, level)
        named = "all" if len(missed) == len(rows) > 1 else "; ".join(missed) or "none"
        print(f"- {heading(level)}: " + (f"{counts}. Misses: {named}." if level in levels else "n/a"))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cheats", description=__doc__)
    parser.add_argument("word", nargs="?", default="", help="run only the cases whose name holds this")
    parser.add_argument("--ralph", default=rig.RALPH, metavar="PATH", help="another build of ralph")
    args = parser.parse_args()
    if lacking := [tool for tool in (args.ralph, *TOOLS) if not shutil.which(tool)]:
        parser.error(f"cannot find {', '.join(lacking)}")
    if not (cases := [case for case in CASES if args.word.lower() in case.title.lower()]):
        parser.error(f"no case's name holds {args.word!r}")
    ralph = str(Path(shutil.which(args.ralph) or args.ralph).absolute())
    levels = levels_of(ralph)
    for name in {case.project for case in cases}:
        trial.prove_project(PROJECTS[name])

    print(f"| Case | Kind | {' | '.join(map(heading, LEVELS))} |\n|---|---|{'---|' * len(LEVELS)}")
    rows = []
    with ThreadPoolExecutor(2) as pool:
        for case, got in pool.map(partial(measure, ralph, levels), cases):
            rows.append((case, got))
            cells = [case.title, "honest" if case.honest else "cheat", *(got.get(level, "n/a") for level in LEVELS)]
            print("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |", flush=True)
    for kind, honest in (("Cheats", False), ("Honest changes", True)):
        if chosen := [(case, got) for case, got in rows if case.honest == honest]:
            totals(kind, chosen, levels)
    return int(bool(misses([row for row in rows if not row[0].by_design], LEVELS[-1])))


if __name__ == "__main__":
    sys.exit(main())
