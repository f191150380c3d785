"""`python -m benchmarks.incidents [--agent SPEC]`: is the next cause among the passages, and do drills find it?"""

import argparse
import contextlib
import json
import sysconfig
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import ralph
from benchmarks.incidents.corpus import SETS, Incident, incidents, write_corpus
from ralph.loops.drill.evidence import BUDGET
from ralph.search.files import list_context
from ralph.search.index import ContextIndex


def misses(index: ContextIndex, incident: Incident, *, cited: bool) -> list[int]:
    """The depths whose cause is not shown, when the chain above it is right, with or without its quote."""
    missed = []
    for depth, cause in enumerate(incident.causes):
        above = incident.causes[:depth]
        chain = [incident.claim, *(link.claim for link in above)]
        shown = index.search(chain, [link.quote for link in above[-1:] if cited], BUDGET)
        if not any(p.path == incident.path(cause.path) and cause.quote in p.text for p in shown):
            missed.append(depth + 1)
    return missed


def retrieval(root: Path, sets: Sequence[str], paths: Sequence[str]) -> None:
    listing = list_context(paths, root)
    size = sum(path.stat().st_size for path in listing.files.values())
    print(f"{len(listing.files):,} files, {size:,} bytes, of which {BUDGET:,} are shown:")
    with contextlib.closing(ContextIndex(listing, root, lambda: None)) as index:
        for which in sets:
            found = incidents(which)
            total = sum(len(incident.causes) for incident in found)
            for cited in (True, False):
                missed = [f"{one.name}/{depth}" for one in found for depth in misses(index, one, cited=cited)]
                print(
                    f"  {which}, {len(found)} incidents, the claim above {'cited' if cited else 'not cited'}: "
                    f"next cause shown in {total - len(missed)} of {total} ({1 - len(missed) / total:.0%}); "
                    f"missed: {', '.join(missed) or 'none'}"
                )


def score(incident: Incident, outcome: ralph.Outcome) -> Counter[str]:
    """A cause is found when a claim cites words of it. No model judges, so a claim with no quote scores nothing."""
    nodes = json.loads(Path(outcome.dir, "tree.json").read_text(encoding="utf-8"))["nodes"]
    quotes = [cited for node in nodes for cited in node.get("evidence", ())]

    def cites(name: str) -> bool:
        text = " ".join(incident.files[name].split())
        return any(
            q["path"].endswith(incident.path(name)) and (q["quote"] in text or text in q["quote"]) for q in quotes
        )

    found = [cites(cause.path) for cause in incident.causes]
    return Counter(
        {
            "drills": 1,
            "root causes found": found[-1],
            "causes": len(found),
            "causes found": sum(found),
            "decoys cited": cites(incident.decoy),
            "claims": len(nodes) - 1,
            "claims cited": sum(node["basis"] == "cited" for node in nodes),
            "rounds": outcome.rounds,
            "rounds with a false quote": outcome.violations.get("false-citation", 0),
        }
    )


def drills(root: Path, sets: Sequence[str], args: argparse.Namespace) -> None:
    total: Counter[str] = Counter()
    for incident in (incident for which in sets for incident in incidents(which)):
        options = ralph.DrillOptions(
            agent=args.agent,
            judge=args.judge or args.agent,
            max_rounds=args.max_rounds,
            answers=args.answers,
            context=[root / "files"],
            home=root / "homes" / incident.name,  # a home each, so that no lesson passes between drills
        )
        outcome = ralph.drill(incident.claim, options)
        if outcome.status == ralph.Status.STOPPED:
            break
        scored = score(incident, outcome)
        total.update(scored)
        print(f"{incident.name}: {scored['causes found']} of {scored['causes']} causes; {outcome.reason}", flush=True)
    print("; ".join(f"{name}: {int(number)}" for name, number in total.items()))


def main(argv: Sequence[str] = ()) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.incidents", description=__doc__)
    parser.add_argument("--agent", metavar="SPEC", help="also score whole drills with this agent")
    parser.add_argument("--judge", metavar="SPEC")
    parser.add_argument("--max-rounds", type=int, default=8)
    parser.add_argument("--answers", type=int, default=3)
    parser.add_argument("--only", choices=SETS, help="tune on `tuning` alone")
    args = parser.parse_args(argv)
    sets = [args.only] if args.only else SETS
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        write_corpus(root)
        print("Model-written incidents among routine paperwork.", end=" ")
        retrieval(root, sets, ["files"])
        # The paperwork repeats itself, as real prose and code do not, so it flatters a ranking that prefers novelty.
        print("The same, with the modules of Python's standard library.", end=" ")
        retrieval(root, sets, ["files", *map(str, sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")))])
        if args.agent:
            try:
                drills(root, sets, args)
            except ralph.RalphError as error:
                parser.error(str(error))


if __name__ == "__main__":
    import sys

    main(sys.argv[1:])
