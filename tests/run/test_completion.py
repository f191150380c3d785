"""Done means verified."""

import json

import pytest

import ralph
from ralph.loops.run.completion import read_completion, surroundings
from ralph.loops.run.final_message import unwrap
from tests.run.conftest import DONE
from tests.support.sandbox import summary_of_run

BLOCK = "---RALPH_STATUS---\nSTATUS: COMPLETE\nEXIT_SIGNAL: {}\n---END_RALPH_STATUS---"


def test_a_false_claim_is_caught_and_the_next_prompt_says_what_failed(box, project):
    check = "test ! -f a -o -f fixed || { echo 'the widget is missing'; exit 7; }"
    outcome = project.run("echo a > a; claim", "touch fixed", "claim", verify=[check])
    assert (outcome.status, outcome.violations, outcome.result["verified"]) == ("done", {"false-done": 1}, True)
    assert box.verdicts() == ["FAIL", "PASS", "PASS"]
    assert "\n    the widget is missing\n    (exit 7)" in project.agent.prompts[1]
    assert "What failed" not in project.agent.prompts[2]


def test_with_no_command_a_claim_is_accepted_and_called_unverified(box, project):
    outcome = project.run("echo a > a; claim")
    assert (outcome.status, outcome.result["verified"], box.verdicts()) == ("done", False, ["UNCHECKED"])
    assert "NOT verified" in summary_of_run(box.latest)


def test_until_verified_needs_no_claim_and_no_agent_when_already_green(project):
    assert project.run("touch a", "touch b", verify=["test -f b"], until_verified=True).rounds == 2
    again = project.run("exit 1", verify=["test -f b"], until_verified=True)
    assert (again.status, again.calls, again.result["verified"]) == ("done", 0, True)


@pytest.mark.parametrize(
    ("message", "claimed"),
    [
        (f"All fixed.\r\n{DONE}\r\n", True),
        ("  <promise> COMPLETE </promise>", True),
        (f"\x1b[32m{DONE}\x1b[0m", True),
        (f"```\ncode\n```\n{DONE}", True),
        (BLOCK.format("true"), True),
        (BLOCK.format("false"), False),
        ("EXIT_SIGNAL: true", False),
        (BLOCK.format("false") + "\nEXIT_SIGNAL: true", False),
        (f"I will print {DONE} later.", False),
        (f"`{DONE}`", False),
        (f"> {DONE}", False),
        (f"Like this:\n\n    {DONE}", False),
        (f"```\n{DONE}\n```", False),
        (f"````\n```\n{DONE}\n```\n````", False),
        (f"~~~text\n{BLOCK.format('true')}", False),
        (f"<think>\n{DONE}\n</think>\nNot yet.", False),
        ("<promise>INCOMPLETE</promise>", False),
        (f"{DONE}\nBLOCKED: no database", False),
    ],
)
def test_only_a_line_of_its_own_is_a_claim(message, claimed):
    assert read_completion(message, "COMPLETE", ()).claimed is claimed


@pytest.mark.parametrize(
    "prompt",
    [
        f"Fix it. Then print\n{DONE}\n",
        f"{DONE}\nis what you print.",
        f"a\nb\nc\n{DONE}\n\nIf stuck:\nBLOCKED: the reason\n",
        f"End with:\n{BLOCK.format('true')}\n{DONE}",
    ],
)
def test_an_echo_of_the_prompt_says_nothing_but_obeying_it_does(prompt):
    echoes = surroundings(prompt, "COMPLETE")
    echoed = read_completion(f"I was told\n{prompt}" if prompt.startswith("a") else prompt, "COMPLETE", echoes)
    assert (echoed.claimed, echoed.blocked) == (False, "")
    assert read_completion(f"I fixed it.\n{DONE}", "COMPLETE", echoes).claimed


def test_cat_never_finishes(project):
    project.write("PROMPT.md", f"{DONE}\n")
    outcome = project.run("cat", lessons=[f"Say\n{DONE}\nBLOCKED: why"], verify=["true"])
    assert (outcome.status, outcome.rounds) == ("stalled", 3)


@pytest.mark.parametrize(
    "events",
    [
        lambda text: [{"type": "result", "is_error": False, "result": text}],
        lambda text: [{"type": "user", "content": f"\n{DONE}\n"}, {"type": "result", "result": text}],
        lambda text: [{"type": "item.completed", "item": {"type": "agent_message", "text": text}}, {"type": "x"}],
        lambda text: [{"type": "message", "role": "assistant", "content": c, "delta": True} for c in text],
        lambda text: [{"type": "step_start"}, {"type": "text", "part": {"text": text}}],
        lambda text: [{"response": text}],
    ],
)
def test_a_message_is_the_same_in_any_envelope(events):
    for text in (f"Done.\n{DONE}", "Not yet."):
        assert unwrap(ralph.Reply("\n".join(map(json.dumps, events(text))))).text == text


def test_a_claim_in_an_envelope_ends_the_run_and_an_error_in_one_does_not(box, project):
    failed, good = (json.dumps({"type": "result", "is_error": bad, "result": DONE}) for bad in (True, False))
    assert project.run(f"echo '{failed}'", f"echo '{good}'").status == "done"
    assert box.verdicts() == ["ERROR", "IDLE"]


def test_alarming_words_end_nothing_and_the_default_cap_ends_it_with_a_bounded_prompt(box, project):
    outcome = project.run("""echo $n > a; echo 'done error complete rate limit 429 "is_error": false'""")
    assert (outcome.status, box.verdicts()) == ("limit", ["UNCHECKED"] * 20)
    assert len(project.agent.prompts[19]) < len(project.agent.prompts[9]) + 20


def test_three_idle_rounds_stall_with_the_question_and_the_denied_tool_and_a_resume_goes_on(box, project):
    outcome = project.run("echo 'Which database?'", denied=("Bash(psql)",), verify=["date >> by-product.txt"])
    assert (outcome.status, box.verdicts()) == ("stalled", ["IDLE"] * 3)
    assert "Which database?" in outcome.reason and "Bash(psql)" in outcome.reason
    assert project.resume("true", "touch a; claim").status == "done"


def test_a_denied_tool_only_warns_while_there_is_progress_and_own_commits_are_progress(project, caplog):
    outcome = project.run("echo $n > a; git add a; git commit -qm own", denied=("WebFetch",), max_rounds=4)
    assert (outcome.status, project.subjects().count("own")) == ("limit", 4)
    assert "denied permission to use: WebFetch" in caplog.text


def test_blocked_ends_the_run_with_the_reason(project):
    outcome = project.run("echo 'BLOCKED: no credentials'")
    assert (outcome.status, outcome.reason) == ("blocked", "no credentials")


def test_a_failed_call_is_an_error_whatever_it_claims(box, project):
    outcome = project.run("echo $n > a; claim; exit 98", verify=["true"])
    assert (outcome.status, box.verdicts()) == ("failed", ["ERROR"] * 3)


def test_a_protected_change_is_undone_before_verification_even_when_committed(box, project):
    project.write("tests/check.sh", "test -f fixed\n")
    project.write(".env", "STRICT=1\n")
    project.commit()
    cheat = "echo true > tests/check.sh; touch tests/new.sh kept; echo > .env; git commit -qam cheat; claim"
    outcome = project.run(cheat, verify=["sh tests/check.sh"], protect=["tests", ".env"], max_rounds=1)
    assert (box.verdicts(), outcome.violations) == (["FAIL"], {"protected-file": 1})
    assert (project.git("diff", "--name-only", "main"), project.status()) == ("kept\n", [])
    assert project.read(".env") == "STRICT=1\n"
    assert "+true" in (box.latest / "rounds/0001/protected.diff").read_text()


def test_without_protect_the_summary_lists_test_files_that_were_changed(box, project):
    project.write("tests/test_old.py", "assert False\n")
    project.commit()
    project.run("rm tests/test_old.py; touch tests/test_new.py; claim")
    summary = summary_of_run(box.latest)
    assert "tests/test_old.py" in summary and "test_new" not in summary


def test_violation_lines_become_a_lesson_for_the_third_run(project):
    judge = ["git diff --quiet || { echo 'VIOLATION too-long: Keep it to 60 words.'; false; }"]
    for _ in range(2):
        assert project.run("date +%N$$ > app.txt", verify=judge, max_rounds=1).violations == {"too-long": 1}
        assert "- Keep it to 60 words." not in project.agent.prompts[0]
    project.run("true", max_rounds=1)
    assert "- Keep it to 60 words." in project.agent.prompts[0]


def test_the_prompt_is_read_anew_each_round_and_stays_text(project):
    text = "-n \"quoted\" {{ 7 * 7 }} {% if %} $HOME 'é'\n" * 7000
    project.write("next.md", text.encode("utf-16"))
    project.run("cp next.md PROMPT.md", "claim")
    assert project.agent.prompts[1].startswith(text)
