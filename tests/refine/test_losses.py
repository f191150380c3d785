"""A refine does not gut the text, and does not stand in the way of an honest cut."""

import json
import os

import pytest

import ralph
from ralph import Options, RefineOptions, Reply, UsageError
from ralph.loops.refine.api import plan_one
from tests.refine.helpers import Fake, edit, read, refine, summary, whole, writer

PROSE = "It reads the secret prose of a file and tells you what it finds there. "
API = "".join(f"- `{name}()` does its part.\n" for name in ("load", "dump", "scan", "merge", "split", "close"))
INSTALL = "## Install\n\n```sh\npip install tool\n```\n\n"
LINKS = "See the [guide](docs/guide.md), the [site](https://tool.example) and the [chat](https://chat.example).\n"
README = f"# Tool\n\n{PROSE * 3}It needs Python 3.11.\n\n{INSTALL}## API\n\n{API}\n## More\n\n{LINKS}"
ALPHA, NEVER = "- contains: alpha\n- contains: never met\n", "- contains: never met\n"


def words(count, word="word"):
    return " ".join([word] * count) + "\n"


def rewriter(*texts):
    """With a plateau of 1, every second round is a rewrite."""
    return writer(*(reply for text in texts for reply in (edit("absent", ""), whole(text))))


def comparing(answer):
    def script(request):
        return {"passed": False} if request.role == "grade" else answer(request) if callable(answer) else answer

    return Fake("judge", script)


def test_a_tie_is_kept_only_if_it_loses_nothing(box):
    cuts = [INSTALL, "## More\n", "(docs/guide.md)", " 3.11", "- `scan()` does its part.\n"]
    outcome = refine(
        box, NEVER, writer(*(edit(cut, "") for cut in cuts), edit("the [site]", "[it]")), README, plateau=0
    )
    assert box.verdicts() == ["REVERT"] * 5 + ["KEEP"]
    assert "loses content: heading: Install, code block: pip install tool" in box.events()[1]["summary"]
    assert outcome.result["removed"] == []


@pytest.mark.parametrize(("start", "lengths"), [(500, (470, 449, 450, 449)), (100, (80, 69, 70, 69))])
def test_ties_may_cut_a_tenth_or_thirty_words_over_a_run(box, start, lengths):
    refine(box, NEVER, writer(*(whole(words(n)) for n in lengths[:3]), whole(words(69, "w"))), words(start), plateau=0)
    assert box.verdicts()[:3] == ["KEEP", "REVERT", "KEEP"]
    assert read(box) == words(lengths[2])


def test_a_smaller_cut_wins_when_the_shortest_tie_may_not(box):
    refine(box, NEVER, writer(lambda request: whole(words(50 + 20 * request.slot))), words(110), candidates=2)
    assert read(box) == words(90)


@pytest.mark.parametrize("criteria", [NEVER, "- Is it never met?"])
@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        ({"keeps_every_fact": True}, "KEEP"),
        ({"keeps_every_fact": False}, "REVERT"),
        ({"keeps_every_fact": True, "missing": ["the date"]}, "REVERT"),
        ({"passed": True}, "REVERT"),
        (Reply("down", flaw="failed"), "REVERT"),
        (lambda request: {}[request.role], "REVERT"),
    ],
)
def test_a_larger_cut_needs_the_judges_yes(box, criteria, answer, verdict):
    outcome = refine(box, criteria, writer(whole(words(60))), words(100), judge=(judge := comparing(answer)))
    assert (box.verdicts(), outcome.status) == ([verdict], "limit")
    assert words(100) in judge.prompts(role="compare")[0] and f">\n{words(60)}" in judge.prompts(role="compare")[0]


def test_a_command_that_knows_only_grade_is_harmless_also_as_a_role_in_the_config(box):
    script = box.write("grade.sh", "echo '{\"passed\": false}'")
    box.write(".ralph/config.yaml", f"roles:\n  grade: 'cmd:sh -c \". {script.parent}/$RALPH_ROLE.sh || exit 127\"'\n")
    outcome = refine(box, "- Is it never met?", writer(whole(words(60))), words(100))
    assert (box.verdicts(), outcome.status) == (["REVERT"], "limit")
    assert "the judge gave no answer" in box.events()[1]["summary"]


@pytest.mark.parametrize("judge", [None, "local", "anthropic", "no-such-agent", "the writer"])
def test_measured_criteria_need_no_judge_and_the_writer_does_not_stand_in(box, judge):
    agent = writer(whole(words(60)))
    outcome = refine(box, NEVER, agent, words(100), judge=agent if judge == "the writer" else judge)
    assert (box.verdicts(), outcome.calls) == (["REVERT"], 1)


def test_an_agent_cli_that_is_named_as_the_judge_compares_ties_under_measured_criteria(box, monkeypatch):
    (program := box.write("bin/codex", "#!/bin/sh\nexit 1\n")).chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    options = RefineOptions(criteria=box.write("criteria.yaml", NEVER), agent=writer(), judge="codex")
    assert plan_one(box.write("note.md", words(100)), options).agents.roles["compare"].name == "codex"


def test_the_writer_compares_only_when_that_is_allowed(box):
    agent = writer(lambda request: whole(words(60)) if request.role == "revise" else {"keeps_every_fact": True})
    with pytest.raises(UsageError, match="--allow-self-judge"):
        refine(box, "- Is it met?", agent, judge=agent)
    outcome = refine(box, NEVER, agent, words(100), judge=agent, allow_self_judge=True)
    assert box.verdicts() == ["KEEP"]
    assert "may have judged its own work" in summary(outcome)


def test_a_rewrite_gets_the_key_content_and_must_keep_it_and_gain(box):
    fresh = README.replace(PROSE, "Other words, just as many, tell the reader what the tool does. ")
    gutted, unlinked = f"# Tool\n\nalpha {PROSE * 8}", fresh.replace(LINKS, "alpha")
    agent = rewriter(fresh, gutted, unlinked, fresh.replace("## More", "alpha"))
    outcome = refine(box, ALPHA, agent, README, plateau=1)
    assert box.verdicts()[1::2] == ["REVERT", "CRASH", "CRASH", "KEEP"]
    assert "a rewrite is kept only for a better score" in box.events()[2]["summary"]
    assert "a rewrite never wins a tie" in read(box, "refinement_log.md")  # which replay compares
    assert outcome.result["removed"] == ["heading: More"]
    prompt = agent.prompts(role="rewrite")[0]
    assert all(part in prompt for part in ("heading: Install", "pip install tool", "docs/guide.md", "scan()", "3.11"))
    assert "secret prose" not in prompt and "its part" not in prompt


SUMMARY = f"# Tool\n\nalpha {PROSE * 2}\n"


@pytest.mark.parametrize(
    ("criteria", "text", "options", "verdict"),
    [
        (ALPHA, SUMMARY, {"allow_shrink": True}, "KEEP"),
        ("- max_words: 35", SUMMARY, {}, "KEEP"),
        ("- max_words: 95", f"{SUMMARY}{PROSE * 3}", {}, "CRASH"),
        ("- not_regex: 'https?:|docs/'", README.replace(LINKS, "Ask us."), {}, "KEEP"),
        ("- not_contains: '## API'", README.replace(f"## API\n\n{API}", ""), {}, "KEEP"),
        ("- not_contains: ']('", README.replace(LINKS, "Ask us."), {}, "KEEP"),
        ("- not_contains: Tool", f"{PROSE * 8}", {}, "CRASH"),
    ],
)
def test_a_rewrite_may_drop_what_was_asked_for_and_no_more(box, criteria, text, options, verdict):
    refine(box, criteria, rewriter(text), README, plateau=1, **options)
    assert box.verdicts()[1] == verdict


def test_a_rewrite_of_a_section_answers_for_that_section_alone(box):
    agent = rewriter(f"alpha {PROSE * 2}", f"alpha\n{API}")
    refine(box, ALPHA, agent, README, plateau=1, section="API")
    assert box.verdicts()[1::2] == ["CRASH", "KEEP"]
    assert "scan()" in agent.prompts(role="rewrite")[0] and "pip install" not in agent.prompts(role="rewrite")[0]


def test_the_list_of_a_rewrite_is_bounded_and_has_every_kind(box):
    draft = "".join(f"- `name_number_{number}`\n" for number in range(3000)) + f"\n{INSTALL}"
    refine(box, ALPHA, agent := rewriter("alpha"), draft, plateau=1)
    [prompt] = agent.prompts(role="rewrite")
    assert len(prompt) < 28_000 and "pip install tool" in prompt and "no room here for" in prompt


@pytest.mark.parametrize(("limit", "least"), [(511, 256), (384, 256), (300, 172), (100, 50), (5, 3)])
def test_a_word_limit_lowers_the_shrink_guard_only_as_far_as_it_needs(box, limit, least):
    refine(box, f"- max_words: {limit}", writer(whole(words(least - 1)), whole(words(least))), words(512))
    assert box.verdicts() == ["CRASH", "KEEP"]


def test_a_question_about_length_does_not_lift_the_shrink_guard(box):
    judge = Fake("judge", lambda request: {"passed": words(100) not in request.prompt})
    refine(box, "- Is it concise?", writer(whole(words(2)), whole(words(60))), words(512), judge=judge)
    assert box.verdicts() == ["CRASH", "KEEP"]


TEMPLATE = "Answer the customer politely and in detail.\n\nQuestion: {question}\n\n## Debug\n\nTicket {old_id}\n"


def test_losing_a_template_variable_is_a_crash_whatever_it_scores(box):
    agent = writer(edit("{question}", "alpha"), edit("{question}", "alpha {{question}}"), edit("Question", "alpha"))
    refine(box, ALPHA, agent, TEMPLATE, "prompt.txt", allow_shrink=True)
    assert box.verdicts() == ["CRASH", "CRASH", "KEEP"]
    assert "lacks one is rejected: {question}, {old_id}" in agent.prompts()[0]


@pytest.mark.parametrize("criteria", ["- not_contains: '{old_id}'", "- not_regex: '^## Debug$'"])
def test_a_variable_may_go_when_a_criterion_asks(box, criteria):
    debug = "\n## Debug\n\nTicket {old_id}"
    outcome = refine(box, criteria, writer(edit(f"{{question}}\n{debug}", "none"), edit(debug, "")), TEMPLATE)
    assert box.verdicts() == ["CRASH", "KEEP"]
    assert outcome.result["removed"] == ["variable: {old_id}", "heading: Debug"]


SLOW = 'LINE = "{n}!"\ndef pad(n):\n    return f"{n:>5}"\ndef show(n):\n    return LINE.format(n=pad(n))  # slow\nrun = show\ndef main():\n    print(show(1))\n'
FAST = "def main():\n    print('    1!')\nrun = main\n"


@pytest.mark.parametrize("plateau", [0, 1])
def test_a_speed_up_may_drop_helpers(box, plateau):
    criteria = "metric: {command: 'grep -c slow a.py; true', direction: lower, repeats: 1}"
    outcome = refine(box, criteria, rewriter(FAST), SLOW, "a.py", plateau=plateau)
    assert read(box, "a.py") == FAST
    assert outcome.result["removed"] == ["definition: LINE", "variable: {n}", "definition: pad", "definition: show"]


def test_what_was_removed_is_listed_everywhere(box):
    outcome = refine(box, ALPHA, writer(edit(INSTALL, "alpha\n\n")), README)
    assert outcome.result["removed"] == ["heading: Install", "code block: pip install tool"]
    reports = [box.ralph("report", "--format", form).out for form in ("html", "md", "tsv", "mermaid")]
    for text in (
        summary(outcome),
        read(box, "refinement_log.md"),
        read(box, box.latest / "refinement_log.md"),
        *reports,
    ):
        assert all(label in text.replace("#58;", ":") for label in outcome.result["removed"])
    box.ralph("revert", "latest", "--to", 0)
    assert "Install" not in read(box, box.latest / "refinement_log.md")


def test_only_what_the_loop_took_from_the_user_and_left_out_is_listed(box):
    agent = writer(
        edit(INSTALL, "alpha `added`\n\n"),
        edit("`added`", "beta\n\n### Install"),
        edit(" 3.11", " gamma"),
    )
    outcome = refine(box, "- keywords: [alpha, beta, gamma]", agent, README, max_rounds=2)
    assert outcome.result["removed"] == ["code block: pip install tool"]
    box.write("note.md", read(box).replace(LINKS, "Run `pip install tool`.\n"))
    assert ralph.resume(options=Options(agent=agent, max_rounds=3)).result["removed"] == ["figure: 3.11"]


def test_a_run_stored_without_the_guards_goes_on_without_them(box):
    agent = writer(edit("absent", ""), edit(INSTALL, ""))
    refine(box, NEVER, agent, README, max_rounds=1)
    info = json.loads((box.latest / "run.json").read_text())
    del info["settings"]["harm_guards"], info["settings"]["compares"]
    (box.latest / "run.json").write_text(json.dumps(info))
    box.git("commit", "-qam", "as an older ralph stored it", cwd=box.latest)
    outcome = ralph.resume(options=Options(agent=agent, max_rounds=2))
    assert (box.verdicts(), len(outcome.result["removed"])) == (["CRASH", "KEEP"], 2)
