"""In-process agents, for tests that need no child process."""

import json

from ralph import Reply, Usage


class Descender:
    """Takes a drill one step down each round."""

    name = "descender"

    def __init__(self, word="Cause", usage=None):
        self.word, self.usage, self.requests = word, usage or Usage(), []

    def call(self, request):
        self.requests.append(request)
        return Reply(json.dumps(self.reply(request)), self.usage)

    def reply(self, request):
        return {
            "question": {"question": f"Why, in round {request.round}?"},
            "answer": {"kind": "descend", "claim": f"{self.word} {request.round}-{request.slot}."},
            "select": {"choice": 1, "deeper": True},
        }[request.role]
