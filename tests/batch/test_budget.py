"""What the runs of a batch share."""

import json
import threading
import time

import pytest

from ralph.api.options import Options
from ralph.batch.folder import find_batch
from ralph.batch.plan import plan_batch, resume_batch, start_batch
from ralph.batch.pool import BatchListener
from ralph.errors import FatalAgentError, UsageError
from ralph.loops.drill.api import DrillOptions
from ralph.protocol import Reply, Usage
from ralph.store.home import Home

CLAIMS = ["alpha", "bravo", "charlie", "delta"]


class Priced:
    """Descends for ever, at a dollar a call."""

    name = "priced"

    def __init__(self, during=lambda request: None):
        self.during, self.calls, self.flying, self.most = during, 0, 0, 0
        self.mutex = threading.Lock()

    def call(self, request):
        with self.mutex:
            self.calls, self.flying = self.calls + 1, self.flying + 1
            self.most = max(self.most, self.flying)
        try:
            self.during(request)
        finally:
            with self.mutex:
                self.flying -= 1
        replies = {
            "question": {"question": "Why?"},
            "answer": {"kind": "descend", "claim": f"Cause {request.round}-{request.slot}."},
            "select": {"choice": 1, "deeper": True},
            "conclude": {"text": "That is why.", "node": 1},
        }
        return Reply(json.dumps(replies[request.role]), Usage(10, 10, 1.0))


def run(agent, jobs=None, max_calls=None, **options):
    options = DrillOptions(agent=agent, **{"max_rounds": 1} | options)
    return start_batch(plan_batch("drill", CLAIMS, options, jobs=jobs, max_calls=max_calls), BatchListener())


def resume(agent, **changes):
    return resume_batch(find_batch(Home.locate(), "latest"), Options(agent=agent, **changes), BatchListener())


def statuses(outcome):
    return [item.status for item in outcome.items]


def test_runs_overlap_within_one_limit_on_calls():
    together = threading.Barrier(4, timeout=60)
    agent = Priced(lambda request: together.wait() if request.role == "question" else time.sleep(0.02))
    outcome = run(agent, jobs=4, max_calls=4)
    assert (agent.most, agent.calls, outcome.calls, outcome.usage.cost_usd) == (4, 24, 24, 24)


def test_one_budget_holds_across_runs_and_resumes():
    agent = Priced()
    outcome = run(agent, jobs=1, max_calls=1, max_cost=7)
    assert (agent.calls, outcome.status, statuses(outcome)) == (7, "limit", ["limit", "limit", "waiting", "waiting"])
    assert "reached --max-cost 7 (spent $7.0000)" in outcome.reason
    assert resume(agent).calls == agent.calls == 7
    assert resume(agent, max_cost=12).calls == agent.calls == 12
    assert resume(agent).calls == agent.calls == 12
    outcome = resume(agent, max_cost=100)
    assert (agent.calls, [item.rounds for item in outcome.items]) == (24, [1] * 4)


def test_a_time_box_is_for_the_whole_batch_and_adds_up():
    def hang(request):
        while not request.cancelled():
            time.sleep(0.01)
        time.sleep(1)

    outcome = run(Priced(hang), jobs=1, time_box="0.3s")
    assert (
        statuses(outcome)[1:] == ["waiting"] * 3 and outcome.status == "limit" and "--time-box 0.3s" in outcome.reason
    )
    agent = Priced()
    assert (resume(agent).status, agent.calls) == ("limit", 0)
    assert [item.rounds for item in resume(agent, time_box="10m").items] == [1] * 4


def test_a_run_that_fails_does_not_stop_the_rest_and_is_tried_again():
    def fail(request):
        if "bravo" in request.prompt:
            raise FatalAgentError("no more of this")

    outcome = run(Priced(fail), jobs=1)
    assert (outcome.status, statuses(outcome)) == ("failed", ["limit", "failed", "limit", "limit"])
    agent = Priced()
    assert (statuses(resume(agent)), agent.calls) == (["limit"] * 4, 6)


def test_a_bad_change_is_refused_and_not_stored():
    agent = Priced()
    run(agent, jobs=1, max_calls=1, max_cost=1)
    for changes in ({"max_cost": -1}, {"judge": "nonsense:x"}, {"time_box": "5"}):
        with pytest.raises(UsageError):
            resume(agent, **changes)
    assert resume(agent, max_cost=2).calls == 2
