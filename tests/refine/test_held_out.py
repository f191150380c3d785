"""`validate` and `test`: what they decide, and that the writer never sees them."""

import json

import pytest

import ralph
from ralph.engine.clock import Clock
from tests.refine.helpers import Fake, add, metric, read, refine, summary, whole, writer

SPLITS = {"validate": "sh score.sh validate", "test": "sh score.sh test"}


def text(train, validate, test):
    """The held-out figures are in the text, but a thousand times smaller than they are printed."""
    return f"train {train}\nvalidate {validate}\ntest {test}\n"


@pytest.fixture
def criteria(box):
    box.write(
        "score.sh",
        f'echo $1 >> {box.root}/read; v=$(sed -n "s/^$1 //p" note.md)\n'
        '[ $1 = train ] || { echo SEALED; v=$((v * 1001)); [ $v != 0 ] || exit 1; }\necho "loss: $v"\n',
    )
    return metric("sh score.sh train", **SPLITS)


def test_a_gain_that_is_worse_on_validate_is_reverted_and_test_is_read_twice(box, criteria):
    versions = [(8, 30, 5), (7, 20, 6), (9, 1, 1), (6, 0, 1), (5, 15, 7), (5, 16, 7)]
    agent = writer(*(whole(text(*figures)) for figures in versions))
    outcome = refine(box, criteria, agent, text(10, 20, 40), plateau=0)
    assert box.verdicts() == ["REVERT", "KEEP", "REVERT", "CRASH", "KEEP", "REVERT"]
    assert outcome.result["validate"] == {"start": 20020, "final": 15015}
    assert outcome.result["test"] == {"start": 40040, "final": 7007}
    assert (box.root / "read").read_text().split().count("test") == 2
    for shown in (summary(outcome), box.ralph("report", "--format", "md").out):
        assert "validate: 20020 → 15015" in shown and "test: 40040 → 7007" in shown
    page = box.ralph("report", "--format", "html").out
    assert '<line class="validate"' in page and "<title>test: 7007</title>" in page
    told = "".join(agent.prompts())
    assert "worse on the held-out data" in told and "`validate` command gave no usable figure" in told
    assert not any(word in told for word in ("SEALED", "20020", "30030", "15015", "40040", "score.sh validate"))


def test_the_next_best_candidate_takes_the_place_of_one_that_overfits(box, criteria):
    agent = writer(lambda request: whole([text(1, 30, 1), text(5, 19, 1)][request.slot - 1]))
    refine(box, criteria, agent, text(10, 20, 40), candidates=2)
    assert read(box) == text(5, 19, 1)


def test_a_shorter_text_is_validated_too_and_a_loss_on_test_is_flagged(box, criteria):
    agent = writer(whole(text(10, 21, 40)), whole(text(9, 20, 41) + "Just so.\n"))
    outcome = refine(box, criteria, agent, text(10, 20, 40) + "Just so.\n")
    assert box.verdicts() == ["REVERT", "KEEP"]
    assert "does worse on `test`" in summary(outcome)


@pytest.mark.parametrize(("figure", "verdict"), [(20, "KEEP"), (40, "REVERT")])
def test_a_noisy_validate_is_compared_in_pairs(box, criteria, figure, verdict):
    box.write("noisy.sh", 'echo >> n; echo "loss: $(sed -n "s/^validate //p" note.md).$(($(wc -l < n) * 7 % 10))"')
    refine(box, metric("sh score.sh train", validate="sh noisy.sh"), writer(whole(text(5, figure, 1))), text(10, 20, 1))
    assert box.verdicts() == [verdict]


@pytest.mark.parametrize("split", SPLITS)
def test_a_held_out_command_that_fails_on_the_original_ends_the_run_before_any_call(box, criteria, split):
    outcome = refine(box, metric("sh score.sh train", **{split: "exit 3"}), writer(add("x")), text(10, 20, 40))
    assert (outcome.status, outcome.calls) == ("failed", 0)
    assert f"`{split}`" in outcome.reason


def test_the_rounds_end_early_enough_to_read_test_within_the_time_box(box, criteria, monkeypatch):
    def reply(request):
        if request.round == 2:
            monkeypatch.setattr(Clock, "elapsed", 3300.0)
        return whole(text(10 - request.round, 20, 7))

    outcome = refine(box, criteria, Fake("writer", reply), text(10, 20, 40), max_rounds=9, time_box="1h")
    assert (outcome.reason, outcome.result["test"]["final"]) == ("reached --time-box 1h", 7007)
    assert outcome.seconds < 3600 and "--time-box 1h50m" in summary(outcome)


@pytest.mark.parametrize(
    ("commands", "held"),
    [
        ({"validate": "sh s.sh data/b.tsv", "test": "sh s.sh --data=data/c.tsv"}, ["data/b.tsv", "data/c.tsv"]),
        ({"validate": "sh s.sh dev", "test": "sh s.sh --test"}, ["data/dev.jsonl", "data/intents_test.csv"]),
        ({"validate": "sh s.sh val", "test": "sh s.sh 2"}, ["data/validation.csv", "data/holdout.json"]),
        ({"validate": "sh s.sh data/unseen/", "test": "sh final.sh"}, ["data/unseen/1.txt", "data/z.txt"]),
    ],
)
def test_held_out_files_are_in_no_look_and_no_source(box, commands, held):
    box.write("s.sh", "echo loss: 1")
    box.write("final.sh", "sh s.sh data/z.txt")
    box.write("data/train.tsv", "example OPEN\n")
    for name in held:
        box.write(name, "example SEALED\n")
    box.git("init", "-q")
    box.git("add", ".")
    box.git("commit", "-qm", "Data")
    looks = [{"tool": "read", "path": name} for name in held]
    looks += [{"tool": tool, "query": "example"} for tool in ("search", "history")]
    agent = writer(lambda request: add("x") if "<look>" in request.prompt else {"look": looks})
    refine(box, metric("sh s.sh data/train.tsv", **commands), agent, context=["."], sources=["data"])
    told = agent.prompts()[-1]
    assert "data/train.tsv:1: example OPEN" in told and "it is held out" in told and "SEALED" not in told


def test_neither_a_report_nor_what_the_commands_write_reaches_the_writer(box, criteria):
    box.write("score.sh", "echo SEALED $1 > misses.txt\n" + read(box, "score.sh"))
    box.write("misses.txt", "None yet.")
    box.write("facts.txt", "OPEN")
    look = {"look": [{"tool": "search", "query": "validate|SEALED"}]}
    agent = Fake("writer", lambda request: whole(text(9, 20, 1)) if "<look>" in request.prompt else look)
    outcome = refine(box, criteria, agent, text(10, 20, 40), context=["."], sources=["misses.txt", "facts.txt"])
    for name in ("report.md", "report.html"):
        box.ralph("report", "-o", name)
    box.write("summary.txt", summary(outcome))
    ralph.resume(options=ralph.Options(agent=agent, max_rounds=2))
    assert all("OPEN" in prompt for prompt in agent.prompts()) and agent.prompts(round=2)
    assert not any(word in prompt for prompt in agent.prompts() for word in ("SEALED validate", "SEALED test", "20020"))


@pytest.mark.parametrize(
    ("line", "copy"),
    [
        ("MISS refund my order please", "refund my order please"),
        ("billing,sales,cancel my old card", "cancel my old card"),
        ("miss: where is my card (want billing)", "where is my card"),
        ("错误 我的银行卡还没有到怎么办", "如果是我的银行卡还没有到"),
    ],
)
def test_a_copied_example_is_found_in_any_format(box, line, copy):
    box.write("misses", f"{line}\n")
    outcome = refine(box, metric("cat misses; echo loss: $((9 - $(wc -l < note.md)))"), writer(add(copy)))
    assert "copies examples" in summary(outcome)


def test_examples_that_are_copied_from_the_output_are_named(box):
    misses = ["where is my new card", "Why was I charged twice for one coffee this morning?"]
    box.write("misses", f"card\tfee\t{misses[0]}\nMISS expected=fee text={json.dumps(misses[1])}\nfee\tcard\tany fee\n")
    command = "cat misses; echo loss: $((9 - $(wc -l < note.md)))"
    agent = writer(add("any fee, a new card"), add(f"{misses[0].upper()}, charged twice for one coffee this morning"))
    refine(box, metric(command), agent, max_rounds=1)
    assert "copies examples" not in box.ralph("report", "--format", "md").out
    shown = summary(refine(box, metric(command), agent))
    assert "copies examples" in shown and all(miss in shown.partition("copies examples")[2] for miss in misses)
