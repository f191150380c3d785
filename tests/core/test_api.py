"""The Python API: its names, a custom loop, and budgets."""

from dataclasses import dataclass
from typing import ClassVar

import pytest

import ralph
from tests.support.agents import Descender


@dataclass
class Word:
    word: str


class Collect(ralph.Loop):
    name = "collect"
    roles: ClassVar = {"word": "agent"}

    def step(self, ctx):
        if ctx.round == 0:
            return ralph.Round("START", "no words", {"words.txt": ""})
        words = ctx.read("words.txt").decode()
        found = ctx.ask(ralph.Ask("word", Word, {"words": words}))
        return ralph.Round("ADD", found.word, {"words.txt": f"{words}{found.word}\n"})

    def done(self, ctx):
        return "three words" if ctx.read("words.txt").count(b"\n") == 3 else None


def test_every_public_name_exists_and_no_other():
    assert all(getattr(ralph, name) for name in ralph.__all__)
    assert not hasattr(ralph, "Plan")


def test_a_custom_loop_gets_the_trail_and_resume(box):
    box.write(".ralph/prompts/collect/word.md", "One more after: {{ words }}")
    agent = box.agent("reply = {'word': f'w{round}'}")
    assert ralph.run_loop(Collect(), ralph.Options(agent=agent, max_rounds=2)).status == "limit"
    with pytest.raises(ralph.UsageError, match="custom loop"):
        ralph.resume()
    assert ralph.resume(options=ralph.Options(max_rounds=5), loop=Collect()).reason == "three words"
    assert (box.latest / "words.txt").read_text() == "w1\nw2\nw3\n"


def test_resuming_a_finished_run_changes_nothing(box):
    box.write(".ralph/prompts/collect/word.md", "A word.")
    first = ralph.run_loop(Collect(), ralph.Options(agent=box.agent("reply = {'word': 'w'}")))
    head = box.git("rev-parse", "HEAD", cwd=box.latest)
    assert ralph.resume(loop=Collect()) == first
    assert box.git("rev-parse", "HEAD", cwd=box.latest) == head


def test_a_reply_whose_prompt_changed_is_asked_again_and_still_counted(box):
    agent = Descender(usage=ralph.Usage(90, 10))
    assert ralph.drill("why?", ralph.DrillOptions(agent=agent, max_tokens=100)).calls == 1
    box.write(".ralph/prompts/drill/question.md", "Another prompt.")
    outcome = ralph.resume(options=ralph.Options(agent=agent, max_tokens=10_000, max_rounds=1))
    assert (outcome.calls, outcome.usage.tokens, len(agent.requests)) == (6, 600, 7)  # it fails the last, `conclude`
    assert len(list(box.latest.glob("rounds/0001/*question-1.reply.txt"))) == 2


def test_a_lesson_learned_between_stop_and_resume_does_not_void_saved_replies(box):
    agent = Descender(usage=ralph.Usage(90, 10))
    ralph.drill("why?", ralph.DrillOptions(agent=agent, max_tokens=100))
    box.write(".ralph/lessons/drill/new.md", "A NEW LESSON")
    assert ralph.resume(options=ralph.Options(agent=agent, max_tokens=10_000, max_rounds=2)).calls == 10
    assert {request.round for request in agent.requests if "A NEW LESSON" in request.prompt} == {2}
