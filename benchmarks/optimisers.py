"""Calls to reach the goal, and the true final score: ralph's refine beside gepa and the keep-any-gain rule.

All three get the writer and the judge of `simulation`, the same seeds and the same budgets. A call is one draft, or
one answer about one criterion. Each stops when it takes the goal for met. Nothing here depends on time or load.
"""

import json
import re
import statistics
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from benchmarks.rig import CHECKOUT, peer
from benchmarks.simulation import CRITERIA, TEXT, Result, World, keep_any_gain, truth
from ralph import RefineOptions, Reply, Request, Usage, refine

VERSION = "0.1.4"
SEEDS = range(100)
ERROR = 0.1
BUDGETS = (50, 100, 200, 400)
GEPA_SETUPS = ("defaults", "tuned")

# The writer's prompt, cut down to what the simulated writer reads.
REVISE = "{{ text }}\n{% for criterion in criteria if criterion.fails %}fails:{{ criterion.id }} {% endfor %}\n"


@dataclass
class Simulated:
    """Each call counts as one token, so that --max-tokens is the budget."""

    name: str
    world: World
    draft: Path
    kept: dict[int, str]
    """The user's file as it was when each call began, by the number of calls before it."""

    def call(self, request: Request) -> Reply:
        self.kept[self.world.calls] = self.draft.read_text()
        text = found[0] if (found := TEXT.search(request.prompt)) else ""
        reply: dict[str, object]
        if request.role == "grade":
            reply = {"passed": self.world.judge(text, int(re.findall(r"point-(\d)", request.prompt)[0]))}
        else:
            failing = [int(index) for index in re.findall(r"fails:c(\d)", request.prompt)]
            draft = self.world.revise(text, failing) if request.role == "revise" else self.world.rewrite()
            reply = {"description": "Another draft", "text": draft, "mends": [f"c{self.world.target}"]}
        return Reply(json.dumps(reply), Usage(0, 1))


def ralph_results(seed: int, error: float = ERROR) -> dict[int, Result]:
    """One real run at the largest budget. A smaller one would have left the file as it was after that many calls."""
    world = World(seed, error)
    with tempfile.TemporaryDirectory(prefix="ralph-bench-") as name:
        draft, criteria, prompts = Path(name, "draft.md"), Path(name, "c.yaml"), Path(name, "home/prompts/refine")
        prompts.mkdir(parents=True)
        (prompts / "revise.md").write_text(REVISE)
        draft.write_text(f"{world.start}\n")
        lines = (f"  - {{id: c{index}, question: 'Is point-{index} made?'}}\n" for index in range(CRITERIA))
        criteria.write_text(f"criteria:\n{''.join(lines)}")
        kept: dict[int, str] = {}
        agent, judge = (Simulated(side, world, draft, kept) for side in ("writer", "judge"))
        most = max(BUDGETS)
        options = RefineOptions(agent=agent, judge=judge, home=Path(name, "home"), max_rounds=most, max_tokens=most)
        outcome = refine(draft, criteria, options)
        if outcome.status not in ("done", "limit"):
            raise SystemExit(f"Seed {seed}: {outcome.status}: {outcome.reason}")
        final = Result(world.calls, sum(truth(draft.read_text())), outcome.status == "done")

    def at(budget: int) -> Result:
        last = max(calls for calls in kept if calls <= budget)
        return final if final.calls <= budget else Result(budget, sum(truth(kept[last])), False)

    return {budget: at(budget) for budget in BUDGETS}


def gepa_results(setup: str, budget: int, error: float = ERROR) -> list[Result]:
    trials = json.dumps([(setup, seed, error, budget) for seed in SEEDS])
    command = [peer("gepa", VERSION) / "python", "-m", "benchmarks.gepa_side"]
    done = subprocess.run(command, cwd=CHECKOUT, env={}, input=trials, stdout=subprocess.PIPE, text=True, check=True)
    return [Result(**fields) for fields in json.loads(done.stdout)]


def _row(budget: int, name: str, results: Sequence[Result]) -> None:
    scores = [result.score for result in results]
    spread = statistics.stdev(scores) / len(scores) ** 0.5
    met = statistics.fmean(score == CRITERIA for score in scores)
    wrongly = statistics.fmean(result.claimed and result.score < CRITERIA for result in results)
    calls = statistics.fmean(result.calls for result in results)
    score = f"{statistics.fmean(scores):.2f} ± {spread:.2f}"
    print(f"{budget:6}  {name:22}  {calls:5.0f}  {score}  {met:8.0%}  {wrongly:10.0%}")


def main() -> None:
    with ProcessPoolExecutor() as pool:
        ours = list(pool.map(ralph_results, SEEDS))
    print(f"{CRITERIA} criteria, a judge wrong {ERROR:.0%} of the time, gepa {VERSION}; means over {len(SEEDS)} seeds")
    print(f"budget  {'optimiser':22}  calls  true score   goal met  false done")
    for budget in BUDGETS:
        _row(budget, "ralph", [results[budget] for results in ours])
        for setup in GEPA_SETUPS:
            _row(budget, f"gepa, {setup}", gepa_results(setup, budget))
        _row(budget, "keep any gain", [keep_any_gain(seed, ERROR, budget) for seed in SEEDS])
