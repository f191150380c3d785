"""gepa on the simulation. It runs in gepa's own environment: a JSON list of trials in, a list of results out.

Each criterion is one example, for training and validation alike, and the simulated writer is the proposer.
"""

import dataclasses
import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import gepa
from gepa.core.adapter import EvaluationBatch

from benchmarks.simulation import CRITERIA, Result, World, truth

SETUPS: dict[str, dict[str, Any]] = {
    "defaults": {},
    # The best of minibatches of 1, 2, 3 and 6, each with "pareto" and "current_best", on seeds 1000 to 1099.
    "tuned": {"reflection_minibatch_size": 1, "candidate_selection_strategy": "pareto"},
}


class Adapter:
    def __init__(self, world: World) -> None:
        self._world = world

    def evaluate(self, batch: list[int], candidate: dict[str, str], capture_traces: bool = False) -> Any:
        passed = [self._world.judge(candidate["text"], criterion) for criterion in batch]
        traces = [{"criterion": criterion, "passed": ok} for criterion, ok in zip(batch, passed, strict=True)]
        return EvaluationBatch(passed, list(map(float, passed)), traces if capture_traces else None)

    def make_reflective_dataset(self, candidate: object, eval_batch: Any, components_to_update: object) -> Any:
        return {"text": eval_batch.trajectories}

    def propose_new_texts(
        self, candidate: dict[str, str], reflective_dataset: Mapping[str, Sequence[Any]], components_to_update: object
    ) -> dict[str, str]:
        failing = [trace["criterion"] for trace in reflective_dataset["text"] if not trace["passed"]]
        return {"text": self._world.revise(candidate["text"], failing)}


class Silent:
    def log(self, message: str) -> None:
        pass


def optimise(setup: str, seed: int, error: float, budget: int) -> Result:
    """gepa looks at its budget only between iterations, and is allowed to finish the last one."""
    world = World(seed, error)
    found = gepa.optimize(
        seed_candidate={"text": world.start},
        trainset=list(range(CRITERIA)),
        adapter=Adapter(world),
        stop_callbacks=lambda state: world.calls >= budget or max(state.program_full_scores_val_set) == 1,
        logger=Silent(),
        seed=seed,
        **SETUPS[setup],
    )
    return Result(world.calls, sum(truth(found.best_candidate["text"])), max(found.val_aggregate_scores) == 1)


if __name__ == "__main__":
    print(json.dumps([dataclasses.asdict(optimise(*trial)) for trial in json.load(sys.stdin)]))
