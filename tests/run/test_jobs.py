"""`--jobs`: tasks worked on at once, and joined one at a time."""

import json
import os
import re
import shlex
import subprocess
import threading
from collections import defaultdict
from pathlib import Path

import pytest

import ralph
from ralph.store.folder import RunFolder
from tests.run.conftest import PREAMBLE
from tests.support.sandbox import RALPH


class ByTask:
    """Runs the next line of shell that it has for the call's task, the last one from then on."""

    name = "by-task"

    def __init__(self, together=1, **lines):
        self.lines = {task: [given] if isinstance(given, str) else given for task, given in lines.items()}
        self.prompts, self.folders = defaultdict(list), defaultdict(list)
        self.barrier = threading.Barrier(together, timeout=60)

    def call(self, request):
        task = re.search(r"## Your task\n\n(\w+)", request.prompt)
        task = task[1] if task else "mend"
        self.prompts[task].append(request.prompt)
        self.folders[task].append(request.cwd)
        if request.round == len(self.prompts[task]) == 1:
            self.barrier.wait()
        line = self.lines[task][min(len(self.prompts[task]), len(self.lines[task])) - 1]
        done = subprocess.run(["sh", "-ec", f"{PREAMBLE}\n{line}"], cwd=request.cwd, capture_output=True, text=True)
        if done.returncode == 99:
            raise ralph.FatalAgentError("the key was refused")
        assert done.returncode in (0, 98), done.stderr
        return ralph.Reply(done.stdout, ralph.Usage(10, 10, 1.0), flaw="failed" if done.returncode else None)


def run(project, plan, agent, **options):
    project.write("TASKS.md", plan)
    return ralph.run(None, ralph.RunOptions(**{"agent": agent, "tasks": "TASKS.md", "jobs": 4, **options}))


def verdicts(outcome):
    return [json.loads(line)["verdict"] for line in Path(outcome.dir, "events.jsonl").read_text().splitlines()[1:]]


def test_independent_tasks_run_at_once_and_a_dependent_one_sees_them(project):
    project.make_dirty()
    before = project.users_side()
    tasks = [{"id": name, "title": name, "passes": False, "verify": f"test -f {name}.txt"} for name in "abc"]
    tasks[2]["dependencies"] = ["a", "b"]
    agent = ByTask(
        2,
        a="grep -q untracked notes/idea.txt; echo a > a.txt; git add a.txt; git commit -qm mine; claim",
        b="echo b > b.txt; mkdir __pycache__; touch __pycache__/b.pyc; git clean -fdq -e b.txt -e __pycache__; claim",
        c="cat a.txt b.txt > c.txt; claim",
    )
    outcome = run(project, json.dumps(tasks), agent, verify=["test -z \"$(find . -name a.txt -path '*/*/*')\""])
    assert (outcome.status, outcome.calls, verdicts(outcome)) == ("done", 3, ["PASS"] * 3)
    assert agent.folders["a"] != agent.folders["b"] and "\n- b\n" in agent.prompts["a"][0]
    assert project.read("c.txt") == "a\nb\n" and "__pycache__/b.pyc" not in project.tracked()
    assert project.users_side() == before
    assert len(project.git("worktree", "list").splitlines()) == 1 and not agent.folders["a"][0].parent.exists()


def test_a_conflict_is_the_tasks_next_round_and_markers_never_land(project):
    tick = "sed -i 's/\\[ \\] {0}/[x] {0}/' TASKS.md; echo {0} >> app.txt"
    resolve = "sed -i '/^[<=>]/d' app.txt; claim"
    agent = ByTask(a=tick.format("a"), b=[tick.format("b"), "claim", resolve], c=[tick.format("c"), resolve])
    outcome = run(project, "- [ ] a\n- [ ] b\n- [ ] c\n", agent, verify=["true"])
    assert (outcome.status, verdicts(outcome)) == ("done", ["PASS", "FAIL", "FAIL", "FAIL", "PASS", "PASS"])
    assert project.read("app.txt") == "one\na\nb\nc\n" and "<<<<" not in project.git("log", "-p")
    assert "It conflicts with them in: app.txt." in agent.prompts["b"][1]


@pytest.mark.parametrize("shared", [True, False])
def test_tasks_that_pass_alone_and_fail_together_are_never_done(project, shared):
    check = "test ! -f a.txt -o ! -f b.txt"
    plan = "- [ ] a\n" + ("" if shared else f"  verify: `{check}`\n") + "- [ ] b\n"
    agent = ByTask(a="touch a.txt; claim", b="touch b.txt; claim")
    outcome = run(project, plan, agent, verify=[check if shared else "true"])
    assert (outcome.status, outcome.result["tasks"]) == ("blocked", {"done": 1, "open": 0, "parked": 1})
    assert "a.txt" in project.tracked() and "b.txt" not in project.tracked()
    assert f"$ {check}\n" in agent.prompts["b"][1] and "merged with other tasks" in agent.prompts["b"][1]
    assert outcome.violations == {"false-done": 2}  # not for the first claim, which was true where it was made


def test_unfinished_work_stays_off_the_branch_and_goes_on(project):
    agent = ByTask(
        a=["echo half > a.txt; echo weak > PROMPT.md", "grep -q half a.txt; test -f b.txt; echo all > a.txt; claim"],
        b="sed -i 's/\\[ \\]/[x]/' TASKS.md; touch b.txt",
    )
    outcome = run(project, "- [ ] a\n- [ ] b\n", agent, verify=["true"], protect=["PROMPT.md"], max_rounds=2)
    assert (outcome.status, project.read("TASKS.md")) == ("limit", "- [ ] a\n- [x] b\n")
    assert "a.txt" not in project.tracked() and outcome.violations == {"protected-file": 1}
    assert ralph.resume("latest", ralph.RunOptions(agent=agent, max_rounds=3, jobs=1)).status == "done"
    assert (project.read("a.txt"), project.read("PROMPT.md")) == ("all\n", "Make it work.\n")


@pytest.mark.parametrize(("limit", "done"), [({"max_cost": 1.0}, 3), ({"max_rounds": 2}, 2)])
def test_limits_are_for_the_whole_run_and_paid_work_is_joined(project, limit, done):
    agent = ByTask(done, **{name: f"touch {name}.txt; claim" for name in "abcd"})
    outcome = run(project, "- [ ] a\n- [ ] b\n- [ ] c\n- [ ] d\n", agent, jobs=3, **limit)
    assert (outcome.status, outcome.calls, outcome.result["tasks"]["done"]) == ("limit", done, done)


def test_a_run_that_ends_between_calls_keeps_the_paid_one_and_the_users_edits(project):
    main = project.box.cwd
    agent = ByTask(
        2, a=f"echo mine > {main}/app.txt; touch a.txt", b=["echo half > b.txt; exit 99", "test ! -f b.txt; claim"]
    )
    outcome = run(project, "- [ ] a\n- [ ] b\n", agent, max_rounds=2)
    assert outcome.status == "failed" and "+half" in project.git("log", "-p", "--glob=refs/ralph")
    outcome = ralph.resume("latest", ralph.RunOptions(agent=agent))
    assert (len(agent.prompts["a"]), verdicts(outcome)) == (1, ["UNCHECKED", "UNCHECKED"])
    assert project.read("app.txt") == "mine\n" and " M app.txt" in project.status()


def test_three_calls_that_change_nothing_stall_the_run(project):
    outcome = run(project, "- [ ] a\n", ByTask(a=["touch a.txt", "true"]), verify=["true"])
    assert (outcome.status, outcome.calls) == ("stalled", 4)


@pytest.mark.parametrize(("line", "status"), [("exit 98", "failed"), ("true", "stalled")])
def test_calls_that_are_made_together_count_once_towards_ending_the_run(project, line, status):
    agent = ByTask(**dict.fromkeys("abc", line), d="touch d.txt; claim")
    outcome = run(project, "- [ ] a\n- [ ] b\n- [ ] c\n- [ ] d\n", agent)
    assert (outcome.status, outcome.calls, outcome.result["tasks"]["done"]) == (status, 4 + 3 * 3, 1)
    assert "git diff" not in project.summary()


def stopped_before_b_joins(project, plan="- [ ] a\n  verify: test -f a.txt\n- [ ] b\n"):
    agent = ByTask(**{name: f"touch {name}.txt; claim" for name in "abc"})
    stop = f"if [ -f a.txt -a ! -f ../stopped ]; then touch ../stopped; {shlex.join(RALPH)} stop; fi"
    assert run(project, plan, agent, jobs=2, verify=[stop]).status == "stopped"
    return agent


def test_a_note_waits_for_the_next_call(project, box):
    agent = stopped_before_b_joins(project, "- [ ] a\n- [ ] b\n- [ ] c\n")
    box.ralph("note", "latest", "Mind the gap.")
    assert ralph.resume("latest", ralph.RunOptions(agent=agent)).calls == 3
    assert "Mind the gap." in agent.prompts["c"][0]
    assert "work-2 of round 1" in box.ralph("show", "latest", 2).out


def test_a_task_that_is_changed_while_its_work_waits_goes_back_to_an_agent(project):
    agent = stopped_before_b_joins(project)
    project.write("TASKS.md", project.read("TASKS.md") + "  In capitals.\n")
    RunFolder(project.box.latest).leave_note("Mind the gap.")
    assert ralph.resume("latest", ralph.RunOptions(agent=agent)).status == "done"
    assert all(text in agent.prompts["b"][1] for text in ("In capitals.", "has been changed", "Mind the gap."))


@pytest.mark.parametrize(("how", "again"), [("revert --to", "b"), ("fork --at", "b"), ("revert --round", "a")])
def test_only_what_was_taken_back_is_done_again(project, box, how, again):
    agent = stopped_before_b_joins(project)
    box.ralph(*how.split(), 1)
    outcome = ralph.resume("latest", ralph.RunOptions(agent=agent))
    assert (outcome.status, outcome.calls, len(agent.prompts[again]), outcome.violations) == ("done", 3, 2, {})


def test_a_file_in_the_way_of_a_folder_is_a_conflict_until_it_has_a_name(project):
    agent = ByTask(a="echo a > util; claim", b=["mkdir util; touch util/b; claim", "claim", "mv util~* util/a; claim"])
    outcome = run(project, "- [ ] a\n- [ ] b\n", agent, verify=["true"])
    assert verdicts(outcome) == ["PASS", "FAIL", "FAIL", "PASS"] and project.read("util/a") == "a\n"


def test_work_that_cannot_join_is_named_in_the_ending(project):
    project.write("id_rsa", "mine")
    agent = ByTask(a="git init -q web; touch web/index.js; claim", b="echo theirs > id_rsa; claim")
    outcome = run(project, "- [ ] a\n- [ ] b\n", agent, verify=["true"])
    assert outcome.result["flags"] == ["left-out"] and "but the branch lacks" in outcome.reason
    assert f"{agent.folders['a'][0]}/web" in project.summary() and (agent.folders["a"][0] / "web/index.js").exists()
    assert (
        "To give the agents your files, use --copy.\n  id_rsa" in project.summary() and project.read("id_rsa") == "mine"
    )


def test_joining_stages_nothing_of_the_users(project):
    project.make_dirty()
    agent = ByTask(a="echo more | tee -a modified.txt staged.txt notes/idea.txt; claim")
    staged = project.box.root / "staged"
    run(project, "- [ ] a\n", agent, verify=[f"git diff --cached >> {staged}"])
    assert "+staged\n" in staged.read_text() and not re.search("more|mine|untracked", staged.read_text())


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_stash_entry_that_an_agent_pops_can_be_had_back(project, caplog, jobs):
    for text in ("kept", "precious"):
        project.write("app.txt", text)
        project.git("stash", "-q")
    run(project, "- [ ] a\n", ByTask(a="git stash pop -q; git checkout -q .; claim"), jobs=jobs)
    project.git("gc", "-q", "--prune=now")
    [command] = re.findall(r"git (stash store \S+)", caplog.text)
    project.git(*command.split())
    assert "+precious" in project.git("stash", "show", "-p") and len(project.git("stash", "list").splitlines()) == 2
    assert "/stash-" not in project.git("for-each-ref")


def test_each_agent_gets_a_prepared_tree_and_its_own_code(project, box):
    project.write(".env", "secret\n")
    project.write("bin/tool", "#!/bin/sh\n")
    project.commit()
    project.write("TASKS.md", "- [ ] a\n- [ ] b\n")
    script = 'test -f .env -a -f made.txt && test "$TOOL_PATH" = "$PWD/bin" && touch $RALPH_SLOT.txt || exit 1\n'
    agent = box.root / "agent.sh"
    agent.write_text(f"{script}echo key > id_rsa; echo '<promise>COMPLETE</promise>'\n")
    flags = ["--tasks", "TASKS.md", "--jobs", "2", "--worktree", "--copy", ".env", "--setup", "touch made.txt"]
    done = box.ralph("run", *flags, "--agent", f"cmd:sh {agent}", "--json", env={"TOOL_PATH": f"{box.cwd}/bin"})
    result = done.json["result"]
    files = project.git("ls-tree", "--name-only", result["branch"]).split()
    assert {"1.txt", "2.txt"} <= set(files) and not {"made.txt", "id_rsa", ".env"} & set(files)
    assert "left-out" in result["flags"] and "id_rsa" not in project.git("log", "--all", "--name-only")
    assert not os.path.exists(box.cwd / "1.txt")


def test_a_task_needs_no_file_and_a_plan_needs_no_prompt(project):
    assert "--task takes one text" in project.box.ralph("run", "--task", "one", "--task", "two", code=2).err
    assert project.run("claim", task="Say hello.").status == "done"
    assert project.agent.prompts[0].startswith("Make it work.\n\n## What to do now\n\nSay hello.\n")
    project.git("rm", "-q", "PROMPT.md")
    assert project.run("claim", task="Say hello.").status == "done"
    assert project.agent.prompts[0].startswith("Say hello.\n")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"jobs": 2}, "Add --tasks FILE"),
        ({"jobs": 0, "tasks": "app.txt"}, "from 1 to 32"),
        ({"task": " "}, "--task cannot be empty"),
        ({"task": "app.txt"}, "Did you mean --tasks app.txt"),
        ({"task": "x", "tasks": "app.txt"}, "not both"),
        ({"task": "x", "prompt": "missing.md"}, "missing.md"),
    ],
)
def test_flags_that_do_not_fit_are_refused(project, options, said):
    with pytest.raises(ralph.UsageError, match=said):
        project.run("claim", **options)
