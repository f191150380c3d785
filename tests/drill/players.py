"""An agent in this process, which is far cheaper than a scripted command."""

import json
from pathlib import Path

import ralph

CLAIM = "Why do checkouts fail at night?"
BEDROCK = {"kind": "bedrock", "category": "constraint"}
REFUTED = {"refuted": True, "deeper_claim": "Somebody chose that."}


class Player:
    """Descends, unless a role is given a reply, or a function of the request that returns one."""

    name = "player"

    def __init__(self, **replies):
        self.replies, self.requests = replies, []

    def call(self, request):
        self.requests.append(request)
        reply = self.replies.get(request.role)
        reply = reply(request) if callable(reply) else reply
        usual = {
            "question": {"question": f"Why, in round {request.round}?"},
            "answer": {"kind": "descend", "claim": f"Cause {request.round}-{request.slot}."},
            "select": {"choice": 1, "deeper": True},
            "skeptic": {"refuted": False},
            "conclude": {"text": "That is why.", "node": 0},
        }
        return ralph.Reply(json.dumps(usual[request.role] if reply is None else reply))

    def prompts(self, role=None, round=None):
        return [r.prompt for r in self.requests if role in (None, r.role) and round in (None, r.round)]

    def drill(self, claim=CLAIM, **options):
        return ralph.drill(claim, ralph.DrillOptions(agent=self, **{"max_rounds": 1, "answers": 1} | options))

    def resume(self, **options):
        return ralph.resume("latest", ralph.Options(agent=self, **options))


def nodes(outcome):
    return json.loads(Path(outcome.dir, "tree.json").read_text(encoding="utf-8"))["nodes"]


def citing(path, quote, **answer):
    return {"kind": "descend", "claim": "The pool ran dry.", "evidence": [{"path": path, "quote": quote}]} | answer
