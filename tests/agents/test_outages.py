"""The one retry policy, and budgets."""

import logging
import os
import signal
import threading
import time
from datetime import datetime

import pytest

import ralph
from ralph.protocol import Reply, Usage
from tests.agents.asking import YES, Asking, ask, call_records, configure
from tests.agents.hosted_rigs import anthropic_events, error, events, openai_events, serving
from tests.support.sandbox import wait_for

OK = ("ok", YES)


class Scripted:
    """Each step is a reply, an error to raise, or a function of the request. The last repeats."""

    def __init__(self, name, *steps):
        self.name, self.times, self._steps = name, [], steps

    def call(self, request):
        self.times.append(time.time())
        step = self._steps[min(len(self.times), len(self._steps)) - 1]
        step = step(request) if callable(step) else step
        if isinstance(step, Exception):
            raise step
        return step


def out_for(seconds):
    return lambda _: ralph.OutageError("usage limit", time.time() + seconds)


def resume(agent=None, **options):
    return ralph.resume("latest", ralph.Options(agent=agent, **options), loop=Asking())


def test_two_limits_then_success_is_one_round_after_the_stated_waits(box):
    agent = Scripted("main", out_for(0.2), out_for(0.2), Reply(YES))
    outcome = ask(box, agent)
    assert (box.verdicts(), outcome.calls, outcome.violations) == (["YES"], 1, {})
    assert agent.times[2] - agent.times[0] >= 0.4


def test_a_wait_past_the_time_box_ends_as_limit_and_says_when_to_resume(box):
    with serving("anthropic", [error("", 429, headers={"retry-after": "7200"}), OK]) as server:
        started = time.time()
        outcome = ask(box, server.spec)
        assert (outcome.status, outcome.rounds, len(server.bodies)) == ("limit", 0, 1)
        assert datetime.fromisoformat(outcome.reason.partition("resume after ")[2][:19]).timestamp() >= started + 7200
        resume()
    assert box.verdicts() == ["YES"]


@pytest.mark.parametrize("reset", [float("inf"), 1e30])
def test_an_absurd_reset_is_still_a_limit(box, reset):
    assert ask(box, Scripted("main", ralph.OutageError("out", reset))).status == "limit"


def test_the_fallback_takes_over_until_the_reset_and_no_longer(box, caplog):
    caplog.set_level(logging.INFO, "ralph")
    main = Scripted("main", out_for(3600))
    ask(box, main, fallback=Scripted("spare", Reply(YES)), max_rounds=3)
    assert ([record["agent"] for record in call_records(box)], len(main.times)) == (["spare"] * 3, 1)
    assert caplog.text.count("main is unavailable (usage limit). spare takes over.") == 1

    slow = Scripted("spare", lambda _: time.sleep(0.9) or Reply(YES))
    ask(box, Scripted("main", out_for(0.3), Reply(YES)), fallback=slow, max_rounds=2)
    assert call_records(box)[-1]["agent"] == "main"


def test_with_both_out_the_first_to_come_back_is_used(box):
    ask(box, Scripted("main", out_for(3600)), fallback=Scripted("spare", out_for(0.05), Reply(YES)))
    assert [record["agent"] for record in call_records(box)] == ["spare"]


def test_parallel_calls_share_one_outage(box, caplog):
    caplog.set_level(logging.INFO, "ralph")
    together = threading.Barrier(4)

    def limited(_):
        together.wait(30)
        return ralph.OutageError("overloaded")

    ask(box, Scripted("main", *[limited] * 4, Reply(YES)), width=4)
    assert (box.verdicts(), caplog.text.count("is unavailable")) == (["YES"], 1)


def test_ralph_stop_ends_a_long_wait(box):
    def stop():
        wait_for(lambda: agent.times)
        box.ralph("stop")

    agent = Scripted("main", out_for(600))
    stopper = threading.Thread(target=stop)
    stopper.start()
    assert ask(box, agent).status == "stopped"
    stopper.join()


@pytest.mark.parametrize("flaw", [None, "failed"])
def test_a_reply_that_arrives_during_a_stop_is_counted_for_good(box, flaw):
    def interrupted(request):
        os.kill(os.getpid(), signal.SIGTERM)
        wait_for(request.cancelled)
        return Reply(YES, Usage(10, 1, 0.5), flaw)

    agent = Scripted("main", interrupted, Reply(YES, Usage(10, 1, 0.25)))
    outcome = ask(box, agent, max_rounds=2)
    assert (outcome.status, outcome.usage.cost_usd) == ("stopped", 0.5)
    assert resume(agent).usage.cost_usd == (1.0 if flaw else 0.75)
    assert box.verdicts() == ["YES", "YES"]


@pytest.mark.parametrize(("kind", "stream"), [("anthropic", anthropic_events), ("openai", openai_events)])
def test_streams_that_break_are_paid_for_and_bounded_by_the_budget(box, kind, stream):
    with serving(kind, [events(*stream(YES, None), then="reset")]) as server:
        outcome = ask(box, server.spec, max_tokens=50)
    assert (outcome.status, outcome.rounds, outcome.usage.estimated, len(server.bodies)) == ("limit", 0, True, 1)
    assert "--max-tokens" in outcome.reason


def test_a_budget_holds_across_parallel_calls_and_resumes(box):
    agent = Scripted("main", Reply(YES, Usage(10, 0, 0.25)))
    outcome = ask(box, agent, width=3, max_rounds=50, max_cost=1)
    assert outcome.status == "limit" and 4 <= len(agent.times) <= 6
    assert outcome.usage.cost_usd == 0.25 * len(agent.times)
    assert resume(agent).calls == len(agent.times) == outcome.calls
    assert resume(agent, max_cost=2).usage.cost_usd == 0.25 * len(agent.times) == 2


@pytest.mark.parametrize(
    ("kind", "model", "response", "cost"),
    [
        (
            "anthropic",
            "claude-haiku-4-5",
            anthropic_events(YES, cache_read_input_tokens=5000, cache_creation_input_tokens=1000),
            100 * 1 + 5000 * 0.1 + 1000 * 1.25 + 20 * 5,
        ),
        ("anthropic", "claude-sonnet-5-6", anthropic_events(YES), 100 * 2 + 20 * 10),
        (
            "openai",
            "gpt-5.5",
            openai_events(YES, prompt_tokens_details={"cached_tokens": 60}),
            40 * 5 + 60 * 0.5 + 20 * 30,
        ),
        ("openai", "priced", openai_events(YES, prompt_tokens_details={"cached_tokens": 60}), 40 * 3 + 60 + 20 * 7),
        ("openai", "gpt-oss-20b", openai_events(YES), None),
        ("anthropic", "claude-unheard-of", anthropic_events(YES), None),
    ],
)
def test_a_call_is_priced_with_its_cached_tokens_or_not_at_all(box, kind, model, response, cost):
    configure(box, prices={"priced": {"input": 3, "output": 7, "cached_input": 1}})
    with serving(kind, [events(*response)]):
        usage = ask(box, f"{kind}:{model}").usage
        assert (usage.cost_usd, usage.estimated) == (cost and pytest.approx(cost / 1e6), cost is not None)
        if cost is None:
            with pytest.raises(ralph.UsageError, match=r"--max-cost cannot be enforced.*`prices:`"):
                ask(box, f"{kind}:{model}", max_cost=1)


def test_a_cost_that_the_server_states_is_no_estimate(box):
    with serving("openai", [events(*openai_events(YES, cost=0.125))]) as server:
        usage = ask(box, server.spec).usage
    assert (usage.cost_usd, usage.estimated) == (0.125, False)


@pytest.mark.parametrize("budget", [{"max_tokens": 200}, {"max_cost": 0.00002}])
def test_a_server_that_omits_usage_does_not_lift_the_budget(box, caplog, budget):
    with serving("openai", [events(*openai_events(YES)[:-1])]) as server:
        outcome = ask(box, server.spec, max_rounds=50, **budget)
    assert (outcome.status, outcome.usage.estimated) == ("limit", True)
    assert 1 < outcome.calls < 5 and caplog.text.count("reported no usage") == 1


def test_a_budget_that_cannot_be_kept_ends_the_run(box):
    outcome = ask(box, Scripted("main", Reply(YES, Usage(10, 1))), max_rounds=50, max_cost=1)
    assert (outcome.status, outcome.calls) == ("failed", 1)
    assert "--max-cost cannot be enforced" in outcome.reason


def test_a_limit_says_so_when_every_round_failed_and_only_then(box):
    broken = ralph.AgentError("no memory")
    outcome = ask(box, Scripted("main", broken), max_rounds=2)
    assert outcome.status == "limit"
    assert outcome.reason.startswith("reached --max-rounds 2, and every round ended in an error. The last error: ")
    assert outcome.reason.endswith("no memory")
    assert resume(Scripted("main", Reply(YES), broken), max_rounds=4).reason == "reached --max-rounds 4"
