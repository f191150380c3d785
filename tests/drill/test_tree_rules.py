"""The tree's rules hold for any replies. The real step is played against a context in memory."""

import json
import re
from collections import Counter
from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ralph import Failure, RalphError
from ralph.engine.prompting import Prompter
from ralph.loops.drill import rules
from ralph.loops.drill.loop import Drill
from ralph.loops.drill.replies import Answer, Doubt, Question, Selection
from ralph.loops.drill.settings import DrillSettings
from ralph.loops.drill.tree import gist
from ralph.loops.drill.tree_file import dump_tree, load_tree
from ralph.store.prompts import Prompts
from tests.drill.players import Player, nodes

PROMPTER = Prompter(Prompts(Path("/nonexistent"), "drill"))
FAILED = Failure("failed", "no reply")


class Chaos:
    """Replies at random, from so few claims that they often repeat the tree."""

    def __init__(self, seed):
        self.dice, self.files, self.round = Random(seed), {}, 0
        self.prompts, self.said, self.doubts = [], set(), []

    def play(self, loop):
        self.prompts, self.said, self.doubts = [], set(), []
        played = loop.step(self)
        self.files = {name: data.encode() if isinstance(data, str) else data for name, data in played.files.items()}
        self.round += 1
        return played

    def read(self, name):
        return self.files.get(name)

    reread = read

    def random(self, label):
        return self.dice

    def parallel(self, jobs):
        return [job() for job in jobs]

    def claim(self):
        number = self.dice.randrange(1, 12)
        self.said.add(number)
        text = f"claim{number}x" + " and so on" * 60 * (number % 3 == 0)
        return self.dice.choice([text, f" {text.upper()}!", f"\x1b[2J{text}"])

    def ask(self, ask):
        self.prompts.append((ask.role, PROMPTER.compose(ask.role, ask.values).text))
        reply = FAILED if self.dice.random() < 0.08 else getattr(self, ask.role)(ask)
        self.doubts += [reply] if ask.role == "skeptic" else []
        return reply

    def question(self, ask):
        return Question("Why?")

    def answer(self, ask):
        kind = self.dice.choice(["descend", "branch", "branch", "bedrock"])
        return Answer(kind, category="identity") if kind == "bedrock" else Answer(kind, self.claim())

    def select(self, ask):
        return Selection(self.dice.randint(1, len(ask.values["options"])), self.dice.random() < 0.75)

    def skeptic(self, ask):
        return Doubt(True, self.claim()) if self.dice.random() < 0.35 else Doubt(False)


def numbers(text):
    return {int(number) for number in re.findall(r"claim(\d+)x", text, re.I)}


def rounds(seed, answers, skeptics, min_depth):
    loop = Drill(DrillSettings(claim="claim0x", answers=answers, skeptics=skeptics, min_depth=min_depth), Path())
    ctx = Chaos(seed)
    ctx.play(loop)
    while ctx.round <= 20 and not loop.done(ctx):
        before = load_tree(ctx.read("tree.json"))
        yield ctx, before, ctx.play(loop), load_tree(ctx.read("tree.json"))


drills = given(st.integers(0, 10**6), st.integers(1, 3), st.integers(1, 4), st.integers(0, 3))


@settings(max_examples=40)
@drills
def test_a_round_changes_the_tree_only_as_its_verdict_says(seed, answers, skeptics, min_depth):
    for ctx, before, played, after in rounds(seed, answers, skeptics, min_depth):
        leaves = [n for n in before.nodes if n.state == "open" and all(o.parent != n.id for o in before.nodes)]
        cursor = sorted(leaves, key=lambda node: (len(before.chain(node)), node.id))[-1]
        assert played.details.cursor == cursor.id
        kept, added = after.nodes[: len(before.nodes)], after.nodes[len(before.nodes) :]
        assert [(n.id, n.parent, n.claim) for n in kept] == [(n.id, n.parent, n.claim) for n in before.nodes]
        parents = {"DESCEND": [cursor.id], "REFUTED": [cursor.id], "BRANCH": [cursor.parent]}.get(played.verdict, [])
        assert [node.parent for node in added] == parents
        closed = [new.id for old, new in zip(before.nodes, kept, strict=True) if old.state != new.state]
        assert closed == [cursor.id] * (played.verdict == "BEDROCK")
        assert bool(closed) == (2 * ctx.doubts.count(Doubt(False)) > skeptics)
        assert not closed or before.depths[cursor.id] >= min_depth
        assert max(Counter(node.parent for node in after.nodes).values()) <= 3
        for node in added:
            assert (after.cursor(), node.basis) == (node, "conjecture")
            kin = [other for other in (*after.chain(node), *after.children(node.parent)) if other is not node]
            assert gist(node.claim) not in {gist(other.claim) for other in kin}


@settings(max_examples=40)
@drills
def test_no_prompt_holds_a_claim_from_another_branch_and_a_spin_changes_the_prompt(seed, answers, skeptics, min_depth):
    spun = None
    for ctx, before, played, _ in rounds(seed, answers, skeptics, min_depth):
        chain = numbers(" ".join(node.claim for node in before.chain(before.cursor())))
        elsewhere = numbers(" ".join(node.claim for node in before.nodes)) - chain
        siblings = numbers(" ".join(node.claim for node in before.children(before.cursor().parent))) - chain
        for role, prompt in ctx.prompts:
            assert chain <= numbers(prompt)
            assert not numbers(prompt) & siblings
            # `select` must see this round's answers, and one of them may happen to equal a distant claim.
            assert not numbers(prompt) & elsewhere - (ctx.said if role == "select" else set())
        assert ctx.prompts[0] != spun
        spun = ctx.prompts[0] if played.verdict == "SPIN" else None


@given(st.integers(1, 50), st.integers(1, 7))
def test_angles_differ_within_a_round_and_move_on(number, answers):
    angles = rules.angles_for(number, answers)
    assert len(set(angles)) == answers
    assert angles != rules.angles_for(number + 1, answers)


JSON = st.recursive(st.none() | st.integers(0, 2) | st.text(max_size=3), lambda inner: st.lists(inner, max_size=2))
NODE = st.fixed_dictionaries(
    {"id": st.integers(0, 2), "parent": st.none() | st.integers(0, 2), "claim": st.text(max_size=3)},
    optional={"state": st.just("bedrock"), "evidence": JSON, "vote": JSON, "mine": JSON},
)


@given(st.lists(NODE, max_size=3))
def test_any_edit_is_a_tree_that_survives_saving_or_is_refused_by_line(edited):
    try:
        tree = load_tree(json.dumps({"nodes": edited}, indent=1).encode())
    except RalphError as error:
        assert re.match(r"tree\.json, line \d+: ", str(error))
    else:
        assert len(tree.depths) == len(edited)
        assert load_tree(dump_tree(tree).encode()) == tree


@pytest.mark.parametrize("named", ["Compound question", "compound_question"])
def test_select_may_spell_a_violation_loosely_but_not_invent_one(named):
    player = Player(select={"choice": 1, "deeper": True, "violations": [named, "rudeness"]})
    assert player.drill(answers=2).violations == {"compound-question": 1}
    assert player.requests[-2].schema["properties"]["choice"] == {"type": "integer", "minimum": 1, "maximum": 2}


def test_a_bedrock_reopened_by_hand_loses_its_vote(box):
    Player(answer={"kind": "bedrock", "category": "identity"}).drill(min_depth=0)
    path = box.latest / "tree.json"
    path.write_text(path.read_text().replace('"bedrock"', '"Open "'))
    root, _ = nodes(Player().resume(max_rounds=2))
    assert (root["category"], "vote" in root) == (None, False)
