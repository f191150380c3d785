"""`--interactive`: the person answers, through a pipe or at a terminal."""

import io
import os
import pty
import signal
import threading

import pytest

from ralph.store.folder import RunFolder
from tests.drill.players import BEDROCK, CLAIM, REFUTED, Player, citing, nodes
from tests.support.sandbox import summary_of_run, wait_for


@pytest.fixture
def typed(monkeypatch):
    return lambda *lines: monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{line}\n" for line in lines)))


def interview(player=None, **options):
    return (player or Player()).drill(interactive=True, **{"max_rounds": 20} | options)


def test_piped_answers_with_clean_json_and_a_resume_that_asks_no_model_again(box):
    args = ("drill", CLAIM, "--agent", box.agent(), "--interactive", "--json", "--answers=1", "--skeptics=1")
    first = box.ralph(*args, stdin="\ufeffThe café’s pool ran dry.\r\n".encode(), code=130)
    assert first.json["result"]["open"] == [
        {"id": 1, "claim": "The café’s pool ran dry.", "depth": 1, "basis": "human"}
    ]
    assert "Why, in round 2?" in first.err
    second = box.ralph("resume", "--json", stdin="1\n/bedrock external rule: the bank says so")
    assert [(b["claim"], b["basis"], b["category"]) for b in second.json["result"]["bedrocks"]] == [
        ("Cause 2-1.", "human", "external-rule")
    ]
    assert [call["role"] for call in box.calls(round=2)] == ["question", "answer"]
    assert "the bank says so" in box.calls(role="skeptic")[0]["prompt"]


def test_ctrl_c_at_a_terminal_stops_the_wait(box):
    master, slave = pty.openpty()
    process = box.start("drill", CLAIM, "--agent", box.agent(), "--interactive", "--answers=1", stdin=slave)
    os.write(master, b"Typed at a terminal.\n")
    wait_for(lambda: (box.latest / "rounds/0002/answer-1.call.json").exists())
    process.send_signal(signal.SIGINT)
    assert "Deepest supported claim: Typed at a terminal.\n" in box.finish(process, 130, stdin=None).out
    os.close(master), os.close(slave)


def test_waiting_is_outside_the_time_box(box, monkeypatch):
    """The answer comes only after the run has published the same elapsed time on several beats."""
    reading, writing = os.pipe()
    seen = []

    def stands_still():
        if (box.latest / "rounds/0001/answer-1.call.json").exists():
            beat = (box.latest / ".git/ralph/live.json").stat().st_mtime_ns, RunFolder(box.latest).live().elapsed
            seen.extend([beat] if beat not in seen else [])
        return len(seen) > 3 and len({elapsed for _, elapsed in seen[-4:]}) == 1

    def person():
        with os.fdopen(writing, "w") as pipe:
            wait_for(stands_still, 20)
            pipe.write("At last.\n")

    threading.Thread(target=person).start()
    with os.fdopen(reading) as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        assert nodes(interview(max_rounds=1))[-1]["claim"] == "At last."


def test_a_taken_proposal_keeps_its_own_basis(box, typed):
    box.write("notes.md", "The 40 connections ran out.")
    typed("2", "1", "/quit")
    player = Player(answer=lambda r: citing("notes.md", "40 connections") if (r.round, r.slot) == (1, 2) else None)
    outcome = interview(player, answers=2, context=["notes.md"])
    assert [node["basis"] for node in nodes(outcome)] == ["human", "cited", "conjecture"]
    assert (outcome.status, player.prompts("select")) == ("stopped", [])


def test_slips_cost_no_round_and_are_explained(box, typed, capsys):
    slips = {
        "7": "no proposed answer 7",
        "/undo": "no step to undo",
        "/branch Another.": "no parallel causes",
        "/overrule": "nothing to overrule",
        "/bedrok constraint": "Did you mean /bedrock?",
        CLAIM.upper(): "says that already",
        "...": "in words",
        "x" * 2001: "longer than 2,000",
        "/help": "take that proposed answer",
    }
    typed(*slips, "", "/bedrock", "", "/tmp was full")
    outcome = interview()
    told = capsys.readouterr().err
    assert [message for message in slips.values() if message not in told] == []
    assert ([node["claim"] for node in nodes(outcome)], outcome.violations) == ([CLAIM, "/tmp was full"], {})


def test_undo_takes_back_each_kind_of_step_with_its_question(box, typed):
    typed("A.", "/branch B.", "/bedrock identity", "/undo", "/undo", "/undo", "/undo", "C.")
    outcome = interview()
    assert box.verdicts() == ["DESCEND", "BRANCH", "BEDROCK", "UNDO", "UNDO", "UNDO", "DESCEND"]
    assert [(n["claim"], n["state"], n.get("question")) for n in nodes(outcome)] == [
        (CLAIM, "open", None),
        ("C.", "open", "Why, in round 1?"),
    ]


@pytest.mark.parametrize(
    ("line", "verdict", "claim", "basis"),
    [
        ("1", "REFUTED", "Somebody chose that.", "conjecture"),
        ("Mine.", "REFUTED", "Mine.", "human"),
        ("/undo\n/bedrock identity\n/undo\nMine.", "DESCEND", "Mine.", "human"),
    ],
)
def test_after_the_skeptics_object(box, typed, line, verdict, claim, basis):
    typed("/bedrock", "1", line)
    outcome = interview(Player(skeptic=REFUTED))
    assert (box.verdicts(), nodes(outcome)[-1]["claim"], nodes(outcome)[-1]["basis"]) == ([verdict], claim, basis)
    assert outcome.violations == {}


@pytest.mark.parametrize("doubt", [REFUTED, "no JSON"])
def test_overruling_is_on_the_record_even_across_a_resume(box, typed, doubt):
    typed("1")
    assert interview(Player(answer=BEDROCK, skeptic=doubt), min_depth=0).status == "stopped"
    typed("/overrule")
    later = Player()
    assert (later.resume().status, [request.role for request in later.requests]) == ("done", ["conclude"])
    assert "survived 0 of 3 skeptics, overruled by hand" in summary_of_run(box.latest)


def test_a_retraction_can_be_taken_and_undone_and_a_guess_is_no_defect(box, typed, capsys):
    box.write("notes.md", "The pool was never dry.")
    retract = citing("notes.md", "The pool was never dry.", kind="retract")
    typed("The pool ran dry.", "/bedrock defect", "1", "/undo")
    player = Player(answer=lambda request: retract if request.round == 2 else None)
    root, child = nodes(interview(player, context="notes.md"))
    assert (box.verdicts(), "retracted" in root, child["claim"]) == (
        ["DESCEND", "RETRACT", "UNDO"],
        False,
        "The pool ran dry.",
    )
    assert "A defect needs a claim that is cited or tested" in capsys.readouterr().err
