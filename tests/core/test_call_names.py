"""Several work calls in one round, and names that are used twice."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import pytest

import ralph


@dataclass
class Word:
    word: str


class OneRound(ralph.Loop):
    name = "once"
    roles: ClassVar = {"work": "agent", "review": "judge", "word": "agent"}

    def __init__(self, play):
        self.play = play

    def step(self, ctx):
        return ralph.Round("PLAYED", str(self.play(ctx))) if ctx.round else ralph.Round("START", "")

    def done(self, ctx):
        return "played" if ctx.round > 1 else None


@pytest.fixture
def play(box):
    for role in (*OneRound.roles, "stranger"):
        box.write(f".ralph/prompts/once/{role}.md", f"{role} on {{{{ topic }}}}")
    script = "reply = {'word': prompt[8]} if role == 'word' else f'{role} {slot}: {prompt.strip()}'"
    agents = {"agent": box.agent(script), "judge": box.agent("reply = 'judged: ' + prompt.strip()", "judge")}
    return lambda step, **options: ralph.run_loop(OneRound(step), ralph.Options(**agents | options))


def word(ctx, topic):
    return ctx.ask(ralph.Ask("word", Word, {"topic": topic})).word


def test_each_work_call_of_a_round_has_its_own_agent_prompt_and_reply(box, play):
    def step(ctx):
        replies = ctx.parallel([partial(ctx.work, {"topic": slot}, box.cwd, slot=slot) for slot in (1, 2)])
        return " | ".join(reply.text for reply in (*replies, ctx.work({"topic": "both"}, box.cwd, role="review")))

    assert play(step).calls == 3
    assert box.events()[1]["summary"] == "work 1: work on 1 | work 2: work on 2 | judged: review on both"
    assert {call["cwd"] for call in box.calls()} == {str(box.cwd)}
    assert {path.name for path in box.latest.glob("rounds/0001/*.call.json")} == {
        f"{name}.call.json" for name in ("work-1", "work-2", "review-1")
    }


def test_a_resume_reuses_the_work_calls_that_were_saved(box, play):
    def step(ctx):
        first = ctx.work({"topic": "a"}, box.cwd)
        if not (box.cwd / "mended").exists():
            raise ralph.RalphError("broken")
        return [first.text, ctx.work({"topic": "b"}, box.cwd, slot=2).text]

    assert play(step).reason == "broken"
    box.write("mended", "")
    assert ralph.resume(loop=OneRound(step)).status == "done"
    assert [call["slot"] for call in box.calls()] == [1, 2]
    assert box.events()[1]["summary"] == "['work 1: work on a', 'work 2: work on b']"


@pytest.mark.parametrize(
    ("use", "named"),
    [
        (lambda ctx, cwd, turn: ctx.work({"topic": turn}, cwd), "the call `work-1`"),
        (lambda ctx, cwd, turn: word(ctx, "same"), "the call `word-1`"),
        (lambda ctx, cwd, turn: ctx.effect("count", int, lambda: turn), "the step `count`"),
        (lambda ctx, cwd, turn: ctx.command("tests", "true", cwd), "the step `tests`"),
    ],
)
@pytest.mark.parametrize("at_once", [False, True])
def test_a_name_that_is_used_twice_is_an_error(box, play, use, named, at_once):
    def step(ctx):
        jobs = [partial(use, ctx, box.cwd, turn) for turn in (1, 2)]
        return ctx.parallel(jobs) if at_once else [job() for job in jobs]

    outcome = play(step)
    assert (outcome.status, outcome.rounds) == ("failed", 0)
    assert outcome.reason.startswith(f"The loop uses {named} twice in a round. Give each use a ")
    assert outcome.calls == len(box.calls()) == named.startswith("the call")


def test_a_released_loop_that_asks_again_in_other_words_is_only_warned(box, play, caplog):
    assert play(lambda ctx: word(ctx, "a") + word(ctx, "b")).status == "done"
    assert box.events()[1]["summary"] == "ab"
    assert "uses the call `word-1` twice in a round, so a resume would do it again" in caplog.text


def test_an_effect_that_raised_may_be_tried_again(box, play):
    def step(ctx):
        with suppress(ZeroDivisionError):
            ctx.effect("share", int, lambda: 1 // 0)
        return ctx.effect("share", int, lambda: 7)

    assert play(step).status == "done"
    assert box.events()[1]["summary"] == "7"


def test_a_work_call_needs_a_role_whose_agent_can_edit(box, play, monkeypatch):
    outcome = play(lambda ctx: ctx.work({"topic": "a"}, box.cwd, role="stranger"))
    assert outcome.reason == "The loop has no role `stranger`. Add it to the loop's `roles`."
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-never-sent-1234")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:9")
    outcome = play(lambda ctx: ctx.work({"topic": "a"}, box.cwd, role="review"), judge="anthropic:some-model")
    assert outcome.reason.startswith("anthropic:some-model cannot edit files.")
    assert outcome.calls == 0
