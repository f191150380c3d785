"""From a mistake to a lesson, into the prompts, and out again."""

import json
import shutil

import pytest
from click.testing import CliRunner

import ralph
from ralph.cli import ralph as command
from ralph.lessons.rates import Rate, Record
from tests.drill.players import Player

LESSON = "Ask exactly one question"
COMPOUND = {"question": "Why? And who?"}


def lessons(*args):
    return CliRunner().invoke(command, ["lessons", *args], catch_exceptions=False)


def listed():
    return {row["key"]: row for row in json.loads(lessons("--json").stdout)}


def slip(rounds=1):
    """A run that makes the mistake in every round. Returns its first prompt."""
    player = Player(question=COMPOUND)
    player.drill(max_rounds=rounds)
    return player.prompts()[0]


def behave(rounds=1, **options):
    player = Player()
    player.drill(max_rounds=rounds, **options)
    return player.prompts()[0]


def test_the_flywheel_over_six_runs(box):
    path = box.home / "lessons/drill/compound-question.md"
    assert (LESSON in slip(), path.exists()) == (False, False)
    causes = [box.latest.name]
    assert (LESSON in slip(), path.exists()) == (False, True)
    assert all(run in path.read_text() for run in (*causes, box.latest.name))
    assert LESSON in slip()
    assert LESSON in behave()
    assert "too few runs since (2 of 3)" in box.ralph("lessons").out
    box.ralph("lessons", "retire", "compound-question")
    assert (LESSON in behave(), path.exists()) == (False, False)  # though three of the last five runs slipped
    assert (LESSON in slip(), path.exists()) == (False, False)  # one new slip is not enough either
    slip()
    assert path.exists()


@pytest.mark.parametrize(("between", "promoted"), [(3, True), (4, False)])
def test_only_the_last_five_runs_count_and_each_counts_once(between, promoted):
    slip(rounds=2)
    for _ in range(between):
        behave()
    slip()
    assert bool(listed()) == promoted


def test_a_lesson_that_helps_outlives_its_evidence(box):
    slip(), slip()
    for _ in range(5):
        behave()
    assert LESSON in behave()
    row = listed()["compound-question"]
    assert (row["before"], row["since"], row["effect"]) == (
        {"violations": 2, "rounds": 2, "runs": 2},
        {"violations": 0, "rounds": 6, "runs": 6},
        "helps",
    )


def test_one_that_does_not_help_is_flagged_and_is_the_first_to_go_at_the_cap(box):
    for _ in range(2):
        Player(question=COMPOUND, select={"choice": 1, "deeper": True, "violations": ["widening"]}).drill()
    slip(), slip(), slip()
    shown = lessons().stdout
    assert "since:  3 of 3 rounds (100%), in 3 runs\n  NOT HELPING" in shown
    assert shown.count("NOT HELPING") == 1
    mine = "x" * (6000 - len(listed()["widening"]["text"]))
    box.write(".ralph/lessons/drill/zzz.md", mine)
    assert {key: row["in_prompts"] for key, row in listed().items()} == {
        "compound-question": False,
        "widening": True,
        "zzz": True,
    }
    ran = box.ralph("drill", "Why?", "--agent", box.agent(), "--max-rounds=1", "--answers=1", code=3)
    assert "left out: compound-question." in ran.err
    assert [text in box.calls()[0]["prompt"] for text in (mine, "Stay on the current", LESSON)] == [True, True, False]


@pytest.mark.parametrize(
    ("before", "since", "effect"),
    [
        ((0, 20, 2), (5, 20, 9), "unmeasured"),
        ((8, 20, 2), (0, 99, 2), "too-few-runs"),
        ((8, 20, 2), (2, 36, 3), "helps"),
        ((2, 20, 2), (0, 12, 3), "unclear"),
        ((2, 20, 2), (1, 6, 3), "unclear"),
        ((8, 20, 2), (12, 36, 3), "not-helping"),
    ],
)
def test_verdicts(before, since, effect):
    assert Record(Rate(*before), Rate(*since)).effect == effect


def test_a_fork_is_no_new_evidence(box):
    slip()
    box.ralph("fork", "latest", "--at", 1)
    Player().resume(max_rounds=2)
    assert listed() == {}


def test_failed_calls_teach_nothing_and_dilute_no_rate():
    def fail(request):
        raise ralph.AgentError("it crashed")

    slip(), slip()
    Player(question=fail).drill(), Player(question=fail).drill()
    assert {key: row["since"]["rounds"] for key, row in listed().items()} == {"compound-question": 0}


def test_a_lesson_moved_to_retired_by_hand_stays_there(box):
    slip(), slip()
    folder = box.home / "lessons/drill"
    (folder / "retired").mkdir()
    shutil.move(folder / "compound-question.md", folder / "retired")
    slip(), slip()
    assert listed() == {}


def test_add_and_retire_lose_no_words(box):
    for text in (
        "Name one team: {{ braces }} stay.",
        "Name one team: {{ braces }} stay.",
        "Name one team: {{ braces }} go.",
    ):
        lessons("add", text)
    assert len(listed()) == 2
    assert "- Name one team: {{ braces }} stay." in behave()
    for text in ("First.", "Second."):
        lessons("add", "drill", text, "--key", "mine")
        with pytest.raises(ralph.UsageError, match="exists"):
            lessons("add", "Another.", "--key", "mine")
        lessons("retire", "drill/mine")
    retired = sorted(path.read_text().split()[-1] for path in box.home.glob("lessons/drill/retired/*"))
    assert retired == ["First.", "Second."]


@pytest.mark.parametrize(
    ("args", "message"),
    [(("add", " "), "empty"), (("add", "dril", "Text."), "Did you mean `drill`"), (("retire", "nope"), "no lesson")],
)
def test_bad_commands(args, message):
    with pytest.raises(ralph.UsageError, match=message):
        lessons(*args)


def test_peoples_files_are_read_however_they_were_saved(box):
    text = "Préférez “une” cause.\nEt une seule."
    forms = {
        "bom.md": text.replace("\n", "\r\n").encode("utf-8-sig"),
        "wide.MD": text.encode("utf-16"),
        "old mac.markdown": text.replace("\n", "\r").encode("cp1252"),
        "front.md": f"--- \ntags:\n  - runs: a\nsince: soon\n---\n\n{text}\n".encode("utf-16-be"),
    }
    for name, data in (forms | {"empty.md": b"", "broken.md": bytes(range(256)), "notes.txt": b"No lesson."}).items():
        box.write(f".ralph/lessons/drill/{name}", data)
    box.write(".ralph/lessons/drill/cyrillic.md", "Называйте одну причину.".encode("cp1251"))
    assert [row["text"] for row in listed().values()] == [text] * 4
    assert "cyrillic.md is not text in an encoding that ralph knows" in lessons().stderr
    assert "broken.md is a binary file" in lessons().stderr
    prompt = behave(lessons=["Only today."])
    assert (prompt.count(text), "Only today." in prompt, "No lesson." in prompt) == (4, True, False)


class Checklist(ralph.Loop):
    name, roles = "checklist", {}

    def __init__(self, scope):
        self.scope = scope

    def step(self, ctx):
        broken = [ralph.Violation("lost-tone", f"Keep the tone of {self.scope}.", self.scope)]
        return ralph.Round("KEEP", "", violations=broken if ctx.round else [])

    def done(self, ctx):
        return None


def test_two_scopes_with_one_key_each_learn_and_retire_their_own(box):
    def run(*scopes):
        for scope in scopes:
            ralph.run_loop(Checklist(scope), ralph.Options(agent=Player(), max_rounds=1))
        return sorted(row["text"] for row in listed().values())

    assert run("a", "b") == []
    assert run("a", "b") == ["Keep the tone of a.", "Keep the tone of b."]
    assert [row["before"]["violations"] for row in listed().values()] == [2, 2]
    lessons("retire", "lost-tone")
    assert run("b") == ["Keep the tone of b."]
