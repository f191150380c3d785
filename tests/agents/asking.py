"""The smallest loop: each round asks one question, so that a test sees exactly what came of a call."""

import json
from dataclasses import dataclass

import ralph
from ralph.protocol import ERROR, Ask, Failure, Loop, Round

YES = '{"yes": true}'


@dataclass
class Vote:
    yes: bool


class Asking(Loop):
    name = "asking"

    def __init__(self, text="Is it so?", width=1):
        self.roles = {"vote": "agent"}
        self._text, self._width = text, width

    def step(self, ctx):
        if ctx.round == 0:
            return Round("START", "")
        asks = [Ask("vote", Vote, {"text": self._text}, slot + 1) for slot in range(self._width)]
        vote = ctx.parallel([lambda ask=ask: ctx.ask(ask) for ask in asks])[0]
        return Round(ERROR, vote.message) if isinstance(vote, Failure) else Round("YES" if vote.yes else "NO", "")

    def done(self, ctx):
        return None


def ask(box, agent, *, text="Is it so?", width=1, **options):
    box.write(".ralph/prompts/asking/vote.md", "The same in every call.\n{{ end_of_shared }}{{ text }}\n")
    return ralph.run_loop(Asking(text, width), ralph.Options(agent=agent, **{"max_rounds": 1} | options))


def summary(box):
    return box.events()[-1]["summary"]


def call_records(box):
    return [json.loads(path.read_text()) for path in sorted(box.latest.glob("rounds/*/*.call.json"))]


def configure(box, **settings):
    return box.write(".ralph/config.yaml", json.dumps(settings))
