"""The plans that other tools write: sections, sub-tasks, order, and what must not pass in silence."""

import json
import random
import re
from itertools import product

import pytest
from msgspec.structs import replace

from ralph import RalphError
from ralph.loops.run import backlog
from ralph.tasks.file import parse_tasks
from ralph.tasks.matching import pair

SECTIONS = """\
# Plan: Reports

## Validation Commands

- `make test`

## Tasks

### Task 1: Read rows

Use the csv module.

- [x] Skips blank lines
- [/] Keeps quotes

```md
- [ ] a sample
```

#### Checks

- [ ] Has a test
- [~] Reads Excel

Verify: `test -f rows`
---

### Task 2: Export rows

Depends on: Task 1

Verify: `test -f export`

## Notes

No part of a task.
"""

KIRO = """\
- [ ] 1. Store
  - [-] 1.1 Save
    - _Requirements: 1.2_
  - [ ]* 1.2 Fuzz
  - [~] 1.3 Load
- [ ] 2. Show
- [ ] 2.1 List
- [ ]* 3. Polish
  - [ ] 3.1 Colours
"""

SPEC_KIT = """\
## Phase 1: Setup
- [ ] T001 Folders
- [ ] T002 [P] Lint
- [ ] T003 [P] Format
## Phase 2: Story
- [ ] T004 [P] [US1] Model
- [ ] T005 [P] [US1] View (depends on T004)
- [ ] T006 [P] [US1] Docs
- [ ] T007 Wire up
"""

PHASES = """\
# Plan

## Phase 1: Store

### 1.1 Save
- Write rows

### 1.2 Load
- Read rows

---

## Phase 2: Show

Draw a table.
"""

CATEGORIES = """\
tasks:
  setup:
    - title: Folders
      completed: false
  features:
    - title: Users
      completed: false
"""

GROUPS = """\
# Café
tasks:
  - title: Déjà 🙂
    completed: false  # not yet
  - {title: Join, completed: no, parallel_group: 2}
  - title: Users
    parallel_group: 1
  - title: Posts
    status: 'pending'
    parallel_group: 1
  - title: Ship
    completed:
"""


def story(number, status="pending", **fields):
    return {"id": number, "title": f"Do {number}", **fields, "status": status}


PARTS = [story(1, dependencies=[2]), story(2), story(3, dependencies=["2.1", 9]), story(4, "done")]
TAGS = {
    "spike": {"tasks": [story(1), story(2, "done")]},
    "master": {
        "tasks": [story(1), story(2, dependencies=[1], details="Use a queue", subtasks=PARTS)],
        "metadata": {"description": "Main line", "status": "open"},
    },
}


def read(text, name="plan.md", reader=2):
    return parse_tasks(text.encode(), name, reader)


def marked(text, name="plan.md", *, known=None, progress="done"):
    file = read(text, name)
    tasks = known or file.tasks
    return file.marked(tasks, {index: replace(task, progress=progress) for index, task in enumerate(tasks)}).decode()


def waves(text, name="plan.md"):
    """The tasks that could run together, turn by turn."""
    entries, found = [backlog.Entry(task) for task in read(text, name).tasks], []
    while ready := backlog.ready(entries):
        found.append("+".join(entries[index].task.key for index in ready))
        for index in ready:
            entries[index] = backlog.Entry(replace(entries[index].task, progress="done"))
    return " > ".join(found)


def test_a_section_is_one_task_with_all_of_its_text():
    file = read(SECTIONS)
    first, second = file.tasks
    assert [(task.name, task.needs, task.verify) for task in file.tasks] == [
        ("Task 1: Read rows", (), ("test -f rows",)),
        ("Task 2: Export rows", ("Task 1",), ("test -f export",)),
    ]
    assert first.body.startswith("Under: Plan: Reports > Tasks\nUse the csv module.\n\n- [x] Skips")
    assert "- [ ] a sample" in first.body and "Has a test" in first.body and "No part" not in second.body
    assert (file.validation, file.warnings) == (["make test"], [])


def test_a_tick_marks_the_open_steps_and_an_undo_brings_back_their_marks():
    ticked = marked(SECTIONS)
    steps = SECTIONS.replace("[/]", "[x]").replace("[ ] Has", "[x] Has")
    assert ticked == steps.replace("### Task 2", "### [x] Task 2")
    assert [task.progress for task in read(ticked).tasks] == ["done", "done"]
    known = read(SECTIONS).tasks
    assert marked(ticked, known=known, progress="open") == SECTIONS.replace("### Task 2", "### [ ] Task 2")


@pytest.mark.parametrize("edited", ["- [x] a\n- [x] b\n- [x] c", "- [x] a", "- [x] a\n- [~] b", "✅"])
def test_an_unearned_tick_is_undone_however_the_steps_were_changed(edited):
    text = "## Task 1: Go" + (" " if edited == "✅" else "\n") + edited
    undone = marked(text, known=read("## Task 1: Go\n- [x] a\n- [ ] b").tasks, progress="open")
    assert [read(plan).tasks[0].progress for plan in (text, undone)] == ["done", "open"]


@pytest.mark.parametrize(
    "heading",
    [
        "# Task 1",
        "#### Task 2.1: Go",
        "## Iteration 3 - Go",
        "### **Task A:** Go",
        "### 🔧 TASK-01 Go",
        "## US-001: Go",
    ],
)
def test_headings_that_start_a_task(heading):
    assert [task.name for task in read(f"{heading}\n- [ ] a\n- [ ] b").tasks] == [heading.lstrip("# ")]


@pytest.mark.parametrize(
    ("text", "tasks"),
    [
        (
            "## Task list\n- [ ] a\n## Tasks 1-3\n- [ ] b\n## Task Group 1: X\n- [ ] c\n## Phase 1\n- [ ] d",
            "a, b, c, d",
        ),
        ("- [ ] a\n## Iteration 1: what I learnt\nText\n## Task 1 notes\nText", "a"),
        ("## Task 1: a\nText\n## Iteration 1\nWhat I learnt", "Task 1: a"),
        ("## Iteration 1\n### Task 1: a\n### Task 2: b ✅", "Task 1: a, Task 2: b ✅ (done)"),
        ("## [~] Task 1: a\n- [ ] x\n## Fixes\n- [ ] b", "Task 1: a (cancelled), b"),
        (
            "## Task 1 go\nText\n### Task 1.1\n- [x] 1. a\n## More\n- [x] 2. b\n## Task 2",
            "Task 1 go, Task 1.1 (done), 2. b (done), Task 2",
        ),
        ("## Status\n- [x] TODO: a\n- [ ] TODO: b\n- [ ] Review", "TODO: a (done), TODO: b, Review"),
        (
            "- [x] Done\n- [ ] Fix blocked items\n## Status\n- [ ] Do the open tasks",
            "Done (done), Fix blocked items, Do the open tasks",
        ),
        ("## Conventions\n- [ ] Open, then close it\n- [ ] Progress: a bar", "Open, then close it, Progress: a bar"),
        ("## Legend\n- [ ] Open (nobody has it)\n- [x] Done: merged\n- ⏳ In progress\n## Work\n- [ ] a", "a"),
        ("## Task 1: Show ✓ there\n## Task 2: ✅ b", "Task 1: Show ✓ there, Task 2: ✅ b (done)"),
        ("## ~~Task 1: a~~\n## Task 2 (dropped)", "~~Task 1: a~~ (cancelled), Task 2 (dropped) (cancelled)"),
        ("## Stage 1\n**Status**: Complete\n## Stage 2\nStatus: [Open|Done]", "Stage 1 (done), Stage 2"),
        ("# Task: Login\n## Phase 1\n- [ ] a\n- [ ] b", "a, b"),
        ("# Task 7: Login\n- [ ] 7.1 a\n- [ ] 7.2 b", "7.1 a, 7.2 b"),
        ("## Tasks\n### 1. a\n**Files:** x\n- [ ] Test\n### 2. b\nFiles: y\n- [ ] Test", "1. a, 2. b"),
        ("## Tasks\n### 1. Server\n- [ ] a\n- [ ] b\n### 2. Client\n- [ ] c", "a, b, c"),
        ("## 1. Aim\nText\n## 2. Design\nText\n## 3. Work\n- [ ] a", "a"),
        ("- [ ] a\n- [ ] b\n## To reproduce\n### Step 1\n- Start it\n### Step 2\n- Stop it", "a, b"),
        ("- [ ] Phase 1: a\n- [ ] Phase 2: b\n## Phase 1\nText\n## Phase 2\nText", "Phase 1: a, Phase 2: b"),
        ("**Task 1: a**\n- [ ] Task 2: b\n## Notes\n**Task 2: b**\nText", "Task 2: b"),
        ("Add examples in this format:\n\n    - [ ] a", "a"),
        ("- [ ]\n  a\n- [ ]\n- [-] b\n- [~] c", "a, b, c (cancelled)"),
        ("## Format\n- **- [ ]**: a box\n## Work\n- **[ ]** a", "** a"),
        ("Legend:\n- [ ] Not started\n- [~] In progress\n- [-] Skipped\n# Work\n- [~] a\n- [-] b", "a, b (cancelled)"),
        ("- [ ] open task\n- [x] done\n\n## Legend\n- [ ] Open the legend on hover", "Open the legend on hover"),
        ("Write them like this:\n\n    - [ ] Title\n\n- [ ] a\n\nSteps:\n\n    - [ ] b", "a, b"),
        ("```markdown\n```sh\nls\n```\n- [ ] sample\n```\n- [ ] a\n\n  Run `grep '- [ ] ' plan.md`", "a"),
        ("| Mark | Means |\n|-|-|\n| [ ] | Not started |\n\n- [P] runs in parallel\n- [1] A source\n- [ ] a", "a"),
        ("---\nstatus: pending\ntodos:\n  - status: completed\n---\n- [ ] a\n\n  status: open", "a"),
        ("Use [ ] for open.\n- Tick `[ ]`\n- [o](link) x\n- [ ] a\n## Future\n| x | [ ] |", "a"),
    ],
)
def test_what_is_a_task_and_needs_no_warning(text, tasks):
    file = read(text)
    shown = (task.name if task.progress == "open" else f"{task.name} ({task.progress})" for task in file.tasks)
    assert (", ".join(shown), file.warnings, file.unread) == (tasks, [], [])


@pytest.mark.parametrize(
    ("text", "lines", "cause"),
    [
        ("```sh\nmake\n- [ ] a\n- [x] b\n### Task 2: c", [4, 6], "not closed"),
        ("```sh\nmake\n- [ ] a\n```sh\nls\n```", [4], "not closed"),
        ("<!-- later\n- [ ] a", [3], "not closed"),
        ("| Task | Done |\n|-|-|\n| a | [ ] |\n| b | [x] |\n| ☐ | c |", [4, 6], "table"),
        ("- [o] a\n- [WIP] b", [2, 3], "mark"),
        ("☐ a\n- [ ][P] b\n- <input type=checkbox> c", [2, 3, 4], "no checkbox"),
        ("- a [ ]\n- **T1:** [ ] b", [2, 3], "not at the start"),
        ("- TODO: a\n- ⏳ b", [2, 3], "no checkbox"),
        ("\n**Task 2: a**\nText", [3], "neither"),
        ("## Phase 1\n- [x] a\n## Phase 2\n- b\n## Phase 3 ✅\n- c\n## Phase 4\n- [x] d", [4], "no checkbox"),
        ("### Task 1: a\n- [ ] b\n## Success criteria\n- [ ] c\n- [x] d", [5], "outside"),
    ],
)
def test_what_looks_like_an_open_task_gets_a_warning_with_its_line(text, lines, cause):
    file = read(f"- [x] First\n{text}")
    assert file.unread == lines
    assert [warning.partition(":")[0] for warning in file.warnings] == [f"plan.md, line {line}" for line in lines]
    assert all(cause in warning for warning in file.warnings)


@pytest.mark.parametrize(
    ("items", "line"),
    [
        ("  - content: a\n    status: pending", 4),
        ("- status: 'in_progress'\n  content: a", 3),
        ("  - {title: a, done: false}", 3),
    ],
)
def test_an_open_task_in_the_front_matter_gets_a_warning(items, line):
    file = read(f"---\ntodos:\n{items}\n---\n- [x] b")
    assert file.unread == [line] and "front matter" in file.warnings[0]


@pytest.mark.parametrize(
    ("text", "order"),
    [
        (KIRO, "1.1+1.3+2.1 > 1+2"),
        (PHASES, "1.1+1.2+Phase 2"),
        (SPEC_KIT, "T001 > T002+T003 > T004+T006 > T005 > T007"),
        ("- [ ] a\n  - [x] b\n    - [ ] c\n- Others\n  - [ ] d", "c+d > a"),
        ("1. [ ] a\n   Depends on: 2\n2. [ ] b\n3. [ ] c\n   - **Blocked by:** a", "b > a > c"),
        ("- [ ] a\n  Depends on: c\n  - [ ] b\n- [ ] c", "c > b > a"),
        ("- [ ] T1 a\n- [ ] T2 b\n  Depends on: none; T1 is apart\n- [ ] T3 c (depends on T1-T2)", "T1+T2 > T3"),
        ("# Phase 1\n- [ ] a\n- [ ] b\n# Phase 2\n## Task 1: c\nDepends on:\n- Phase 1 (all of it)", "a+b > Task 1"),
        ("- [ ] Task 1: a\n- [ ] Task 2: b\n## Task 1: a\nDepends on: Task 2, for its types", "Task 2 > Task 1"),
        ("- [ ] 1. a\n  Dependencies: 2 libraries\n- [ ] 2. b", "1+2"),
    ],
    ids=lambda value: value[:20],
)
def test_order(text, order):
    assert (waves(text), read(text).warnings) == (order, [])


def test_a_parked_task_holds_back_its_parent_but_not_the_next_stage():
    for text, parked, ready in ((KIRO, {"1.1", "1.3"}, ["2.1"]), (SPEC_KIT, {"T001"}, ["T002", "T003"])):
        entries = [backlog.Entry(task, parked="stuck" if task.key in parked else "") for task in read(text).tasks]
        assert [entries[index].task.key for index in backlog.ready(entries)] == ready


def test_a_sub_task_is_given_with_its_headings_and_its_parent():
    body = read("# Shop\n## Cart\n- [ ] Totals\n  In cents.\n  - [ ] Test it").tasks[1].body
    assert body.startswith("Under: Shop > Cart > Totals\n") and "In cents." in body


@pytest.mark.parametrize("text", ["## Task 2: a\nDepends on: Task 1", "- [ ] a\n  Depends on: the new API\n- [ ] b"])
def test_a_dependency_on_something_else_gets_a_warning(text):
    file = read(text)
    assert "line 2" in file.warnings[0] and "names no task" in file.warnings[0] and not file.unread


def test_a_task_is_known_again_when_the_plan_is_renumbered():
    old, new = ("".join(f"## Task {n}: Add {x}\n" for n, x in enumerate(names, 1)) for names in ("abc", "dac"))
    assert {now: then for now, then in pair(read(old).tasks, read(new).tasks).items() if now} == {1: 0, 2: 2}


@pytest.mark.parametrize(
    ("text", "commands"),
    [
        ("## Validation\n- Lint: `ruff check .` first\n- see `README.md`\n- make test", ["ruff check .", "make test"]),
        ("**Test commands:**\n```sh\n# all\nmake \\\n  test\n\nmake lint\n```", ["make test", "make lint"]),
        ("## Verification\n```console\n$ make\nok\n```\n```python\nprint()\n```\n## Other\n- `ls`", ["make"]),
        ("## Validation Commands\n```\ncd web\nnpm test\n```", ["set -e\ncd web\nnpm test"]),
        ("## Task 1: a\n- [ ] b\n### Validation\n- `make`", []),
    ],
)
def test_validation_commands(text, commands):
    assert read(f"- [ ] First\n\n{text}").validation == commands


def test_taskmaster_is_read_by_its_main_tag_with_sub_tasks_first():
    text = json.dumps(TAGS, indent=1)
    file = read(text, "tasks.json")
    assert waves(text, "tasks.json") == "1 > 2.2 > 2.1 > 2.3 > 2" and "Use a queue" in file.tasks[2].body
    assert file.unread == [4] and "`spike.tasks`" in file.warnings[0] and "2.3 depends on 9" in file.warnings[1]
    before, tag, after = text.partition('"master"')
    assert marked(text, "tasks.json") == before + tag + after.replace("pending", "done")


def test_sub_tasks_that_share_an_id_are_ticked_apart():
    text = json.dumps([story(1, subtasks=[story(1, title=title) for title in "abc"])])
    file = read(text, "tasks.json")
    ticked = file.marked(file.tasks, {2: replace(file.tasks[2], progress="done")}).decode()
    assert [part["status"] for part in json.loads(ticked)[0]["subtasks"]] == ["pending", "done", "pending"]


def test_a_sub_task_of_a_done_task_is_left_with_a_warning():
    text = json.dumps([story(1, "done", subtasks=[story(1), story(2, "done")]), story(2)], indent=1)
    file = read(text, "tasks.json")
    assert (waves(text, "tasks.json"), file.unread) == ("2", [6]) and "part of 1, which is done" in file.warnings[0]


def test_an_id_that_is_written_as_a_decimal_keeps_its_digits():
    text = '[{"id": 4, "dependencies": [3.10, 2]}, {"id": 3.1}, {"id": 3.10}, {"id": 2.0}]'
    assert [(task.id, task.needs) for task in read(text, "tasks.json").tasks] == [
        ("4", ("3.10", "2")),
        ("3.1", ()),
        ("3.10", ()),
        ("2", ()),
    ]


def test_yaml_categories_are_one_list():
    file = read(CATEGORIES, "tasks.yaml")
    assert [(task.name, task.body.split("\n")[0]) for task in file.tasks] == [
        ("Folders", "Under: setup"),
        ("Users", "Under: features"),
    ]
    assert not file.warnings


@pytest.mark.parametrize("added", ["- [ ] A step\n", "## Later\n- [ ] More\n", "## Phase 2 notes\nText\n"])
def test_phases_stay_tasks_when_the_agent_adds_to_the_plan(added):
    assert read(PHASES + added).tasks[:2] == read(PHASES).tasks[:2]


def test_boxes_that_only_judge_the_phases_are_not_the_tasks():
    file = read(PHASES + "## Success criteria\n### Phase 1 works\n- [ ] Rows come back")
    assert ([task.key for task in file.tasks], file.unread) == (["1.1", "1.2", "Phase 2"], [18])


FORMATS = {
    "sections.md": SECTIONS,
    "kiro.md": KIRO,
    "spec-kit.md": SPEC_KIT,
    "phases.md": PHASES,
    "taskmaster.json": json.dumps({"master": TAGS["master"]}, indent=1),
    "groups.yaml": GROUPS,
    "categories.yaml": CATEGORIES,
}


@pytest.mark.parametrize("name", FORMATS)
def test_any_ticks_change_those_tasks_alone_however_the_file_was_saved(name):
    rng, plain = random.Random(name), read(FORMATS[name], name).tasks
    for newline, encoding in product(("\n", "\r\n", "\r"), ("utf-8", "utf-8-sig", "utf-16")):
        file = parse_tasks(FORMATS[name].replace("\n", newline).encode(encoding), name)
        chosen = rng.sample(range(len(plain)), rng.randint(1, len(plain)))
        data = file.marked(plain, {index: replace(plain[index], progress="done") for index in chosen})
        expected = [(task.name, "done" if index in chosen else task.progress) for index, task in enumerate(plain)]
        assert file.tasks == plain
        assert [(task.name, task.progress) for task in parse_tasks(data, name).tasks] == expected
        assert not re.search("[\r\n]", data.decode(encoding).replace(newline, ""))


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_yaml_goes_by_its_groups_and_is_ticked_in_place(newline):
    text = GROUPS.replace("\n", newline)
    ticked = GROUPS.replace("false", "true").replace(": no,", ": true,").replace("pending", "done")
    ticked = ticked.replace("title: Users", "completed: true\n    title: Users").replace("d:\n", "d: true\n")
    assert waves(text, "tasks.yaml") == "Déjà 🙂 > Users+Posts > Join > Ship"
    assert marked(text, "tasks.yaml") == ticked.replace("\n", newline)
    undone = marked(ticked, "tasks.yaml", known=read(text, "tasks.yaml").tasks, progress="open")
    assert {task.progress for task in read(undone, "tasks.yaml").tasks} == {"open"}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.md", "## Task 1: a\n## Task 2: b\nDepends on: Task 1, Task 7", "line 3: “Task 2: b” depends on Task 7"),
        ("a.md", "## Task 1: a\nDepends on: 2\n## Task 2: b\nDepends on: 1", "Task 1 → Task 2 → Task 1"),
        ("a.md", "| a | [ ] |", "no tasks.*line 1.*table"),
        ("a.yml", "tasks:\n  - Just text", "line 2: a task must be an object"),
        ("a.yml", "tasks:\n  - title: a: b", "line 2: not valid YAML"),
        ("a.yml", "- {title: a, done: &no false}\n- {title: b, done: *no}", "line 1: cannot tick `done`"),
        ("a.yml", "- {title: a, parallel_group: late}", "cannot order the group late"),
        ("a.yml", "# nothing", "no tasks"),
    ],
)
def test_refusals_name_the_cause(name, text, cause):
    with pytest.raises(RalphError, match=cause):
        read(text, name)


def test_a_stored_run_reads_its_file_as_it_began():
    file = read("### Task 1: Go\n- [-] a\n- [ ]* b\n  - [ ] c\n  Depends on: T9\n| [ ] | d |", reader=1)
    assert [(task.name, task.progress, task.optional, task.key, task.parent) for task in file.tasks] == [
        ("a", "cancelled", False, "", ""),
        ("* b", "open", False, "", ""),
        ("c", "open", False, "", ""),
    ]
    assert not file.warnings and len(read(json.dumps(TAGS["master"]), "tasks.json", reader=1).tasks) == 2


def test_a_run_takes_a_section_a_round_and_undoes_a_tick_that_fails(project):
    project.write("plan.md", SECTIONS)
    project.commit()
    tick = "sed -i.log 's,.[/ ]. \\([KH]\\),[x] \\1,' plan.md"
    outcome = project.run(tick, "touch rows; claim", "touch export; claim", tasks="plan.md")
    assert (outcome.status, outcome.violations) == ("done", {"false-done": 1})
    assert "- [/] Keeps quotes" in project.agent.prompts[1] and project.read("plan.md") == marked(SECTIONS)


@pytest.mark.parametrize(
    ("name", "jobs"), [("kiro.md", 1), ("phases.md", 2), ("taskmaster.json", 2), ("groups.yaml", 1)]
)
def test_a_run_works_through_each_format(box, project, name, jobs):
    project.write(name, FORMATS[name])
    project.commit()
    agent = "cmd:mktemp work.XXXXXX; echo '<promise>COMPLETE</promise>'"
    done = box.ralph("run", "--tasks", name, "--agent", agent, "--verify", "true", "--jobs", jobs)
    tasks, wanted = read(project.read(name), name).tasks, waves(FORMATS[name], name).replace(" > ", "+").split("+")
    assert done.code == 0 and not backlog.required(list(map(backlog.Entry, tasks)))
    assert sum(path.startswith("work.") for path in project.tracked()) == len(wanted)
