"""`ralph plan`, with scripted agents."""

import json
import shlex

import pytest

from ralph.tasks.file import read_task_file


def task(number, **changes):
    return {
        "number": number,
        "title": f"Write part {number}",
        "summary": f"Users get part {number}.",
        "files": [f"part{number}.txt"],
        "description": f"Create part{number}.txt.",
        "depends_on": [],
        "criteria": ["The file exists"],
        "verify": f"test -f part{number}.txt",
    } | changes


def draft(*tasks, **changes):
    return {"title": "Parts", "goal": "Have parts.", "validation": ["sh 'check all.sh'"], "tasks": tasks} | changes


def planner(box, *drafts, more=""):
    """It gives one draft a round, and as a coding agent it does the task that it is shown."""
    box.write("check all.sh", "true\n")
    box.write("tests/test_parts.py", "def test_parts(): ...\n")
    return box.agent(f"""
if role == "plan":
    reply = json.loads({json.dumps(drafts)!r})[round - 1]
else:
    Path(prompt.split("Create ")[1].split(".txt")[0] + ".txt").touch()
    reply = "<promise>COMPLETE</promise>"
{more}
""")


def test_the_agent_starts_with_the_files_that_the_idea_names(box):
    agent = planner(box, draft(task(1)))
    for name, word in (("keys", "OTTER"), ("locks", "HERON")):
        box.write(f"deep/{name}.py", "".join(f"def f{n}():\n    return '{word}{n}'\n" for n in range(40)))
    for n in range(60):  # these crowd it out of the passages that fit the idea
        box.write(f"other/hashing{n}.py", f"def speed_up_hashing{n}(keys):\n" + f"    hashing(keys, speed={n})\n" * 20)

    box.ralph("plan", "Speed up hashing, e.g. in `keys.py`.", "--agent", agent)
    [call] = box.calls()
    assert all(f"OTTER{n}'" in call["prompt"] for n in range(40))
    assert "HERON" not in call["prompt"]


def test_round_0_shows_only_the_start_of_the_idea(box):
    box.write("idea.md", "# Add parts\n\nEach part is a file of its own.\n")
    assert "round 0: START Add parts\n" in box.ralph("plan", "idea.md", "--agent", planner(box, draft(task(1)))).err


def test_the_agent_reads_the_project_and_the_printed_line_runs_its_plan(box):
    looks = (
        'if role == "plan" and attempt == 1: reply = {"look": [{"tool": "read", "path": "deep/core.py", "line": 2001}]}'
    )
    agent = planner(
        box, draft(task(1), task(2), task(3, depends_on=[2, 1]), assumptions=["Files may be empty."]), more=looks
    )
    box.write("README.md", "A zebra library.\n" + "".join(f"Word {n} of the manual.\n" for n in range(900)))
    box.write("Makefile", "test:\n\tsh 'check all.sh'\n")
    box.write("deep/core.py", "".join(f"x{n} = {n}\n" for n in range(2000)) + "SECRET_OF_THE_CODE = 1\n")
    box.write("idea.md", "# Quux\n\nQuux it.\n")
    box.git("init", "-q")
    box.git("add", ".")
    box.git("commit", "-qm", "start")

    out = box.ralph("plan", "idea.md", "--agent", agent, "-o", "my plan.md").out
    first, second = (call["prompt"] for call in box.calls())
    assert all(text in first for text in ("Quux it.", "A zebra library.", "test:\n\tsh", "core.py"))
    assert "SECRET_OF_THE_CODE" not in first and "SECRET_OF_THE_CODE" in second
    assert box.git("status", "--short", "--", ".", ":!.ralph") == '?? "my plan.md"\n'
    assert "Task 3: Write part 3 (after Task 1, Task 2)\n  $ test -f part3.txt" in out
    assert "Files may be empty." in out and "add --jobs 2" in out
    for kind in ("html", "md", "mermaid"):
        assert "Write part 3" in box.ralph("report", "--format", kind).out

    [line] = (line for line in out.splitlines() if " run --tasks " in line)
    words = shlex.split(line[line.index(" run --tasks ") :])
    assert words == ["run", "--tasks", "my plan.md", "--verify", "sh 'check all.sh'", "--agent", agent]
    assert box.ralph(*words, "--json").json["result"]["tasks"]["done"] == 3
    box.git("config", "user.name", "A")
    box.git("config", "user.email", "a@example.com")
    last = box.ralph("merge", "--json").json["commits"][-1]["message"]
    assert last.startswith("Write part 3\n\nUsers get part 3.\n\nRalph-Merged")


def test_faults_go_back_with_the_draft_and_nothing_is_written_until_there_are_none(box):
    faulty = draft(
        task(1, depends_on=[2], criteria=[], verify="make || true"),
        task(2, depends_on=[9], verify="sh 'check all.sh'", files=["part1.txt", "../out"]),
        task(3, verify="touch ran\nrm ran", description=" "),
    )
    misread = draft(task(1), task(2, title="Write more (depends on Task 1)"))
    agent = planner(box, faulty, misread, draft(task(1, verify="touch ran")))
    faults = box.ralph("plan", "add parts", "--agent", agent, "--max-rounds", 1, "--json", code=3).json["result"][
        "faults"
    ]
    wanted = ["`criteria`", "on task 2,", "cannot fail", "../out", "on task 9,", "passes before", "`description`", "one line", "both write"]  # fmt: skip
    assert len(faults) == len(wanted) and all(map(str.__contains__, faults, wanted))
    assert not (box.cwd / "TASKS.md").exists()

    result = box.ralph("resume", "--max-rounds", 3, "--json").json["result"]
    assert all(text in box.calls(round=2)[0]["prompt"] for text in (*faults, '"title":"Write part 3"'))
    assert "Task 2 would be read with other dependencies" in box.calls(round=3)[0]["prompt"]
    assert result["tasks"] == [{"id": "Task 1", "title": "Task 1: Write part 1", "needs": [], "verify": ["touch ran"]}]
    assert (box.cwd / "TASKS.md").exists() and not (box.cwd / "ran").exists()


def test_a_models_text_stays_text(box):
    lines = [
        "- [ ] not a step",
        "> 1. [x] nor this",
        "### Task 9: Not a task",
        "Verify: `touch owned`",
        "- **Depends on:** Task 7",
        "## Validation Commands",
        "- `touch owned`",
        "Underlined",
        "===",
        "| a | [ ] |",
        "```markdown\n- [ ] in a sample\n### Task 8: Neither\n```",
        "Call `__init__` with *args.",
        "<!-- open",
        "~~~",
        "```python",
    ]
    text, command = "\n".join(lines), "test `cat n` -eq 3"
    first = task(
        1, summary=lines[3], description=text, criteria=["Verify: `touch owned`", "[x] a\n- [ ] b"], verify=command
    )
    agent = planner(box, draft(first, task(2), goal=text, assumptions=[text]))
    box.ralph("plan", "add parts", "--agent", agent, "--max-rounds", 1)
    read = read_task_file(box.cwd / "TASKS.md")
    assert [(one.needs, one.verify) for one in read.tasks] == [((), (command,)), ((), ("test -f part2.txt",))]
    assert (list(read.validation), list(read.warnings)) == (["sh 'check all.sh'"], [])
    assert all(line in read.tasks[0].body for line in lines)


def test_a_file_that_appears_meanwhile_is_kept_and_so_is_the_plan(box):
    agent = planner(box, draft(*map(task, range(1, 12))), more=f'Path("{box.cwd}/TASKS.md").write_text("mine")')
    out = box.ralph("plan", "add parts", "--agent", agent, code=1).out
    assert "Move it away and resume" in out and "--tasks" not in out
    assert (box.cwd / "TASKS.md").read_text() == "mine"

    (box.cwd / "TASKS.md").unlink()
    out = box.ralph("resume", "--agent", "ollama:reader").out
    assert "--agent AGENT --max-rounds 22" in out and "ollama:reader cannot edit files" in out
    assert len(read_task_file(box.cwd / "TASKS.md").tasks) == 11 and len(box.calls()) == 1


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["idea.md"], "idea.md does not exist"),
        (["docs/idea"], "docs/idea does not exist"),
        ([" "], "The idea is empty"),
        (["update README.md", "-o", "check all.sh"], "check all.sh exists"),
        (["add parts", "-o", "nowhere/plan.md"], "its folder is missing"),
        (["add parts", "-o", "prd.json"], "A plan is a Markdown file"),
    ],
)
def test_bad_input_is_refused_before_any_call(box, args, message):
    assert message in box.ralph("plan", *args, "--agent", planner(box), code=2).err
    assert not box.calls() and not box.home.exists()


def test_the_agent_is_shown_empty_files_too(box):
    box.write("tests/__init__.py", "")
    box.write("tests/test_a.py", "assert True\n")
    box.ralph("plan", "an idea", "--agent", planner(box, draft(task(1))))
    assert "__init__.py 0B, test_a.py 12B" in box.calls()[0]["prompt"]
