"""One small run of each loop, with a scripted shell agent. Each passes through most of its loop's verdicts."""

import subprocess
from dataclasses import dataclass, field, replace

LOG = 'PROMPT=$(cat); echo "$RALPH_ROLE $RALPH_SLOT" >> "$CALL_LOG"\n'


@dataclass(frozen=True)
class Scenario:
    args: tuple
    script: str
    files: dict
    whole: dict
    """The only contents that each of these files may ever have, even at the instant of a kill."""
    repository: bool = False
    untracked: dict = field(default_factory=dict)

    def lay_out(self, folder):
        project = folder / "project"
        project.mkdir(parents=True)
        for name in ("agent", "judge"):
            (folder / f"{name}.sh").write_text(LOG + self.script)
        for name, content in self.files.items():
            (project / name).parent.mkdir(exist_ok=True)
            (project / name).write_bytes(content)
        if self.repository:
            subprocess.run(["sh", "-ec", _USERS_REPOSITORY], cwd=project, check=True)
        for name, content in self.untracked.items():
            (project / name).write_bytes(content)
        return project

    def command(self, folder):
        return [*self.args, "--agent", f"cmd:sh {folder}/agent.sh", "--judge", f"cmd:sh {folder}/judge.sh"]


_USERS_REPOSITORY = """
git init -q -b main && git add . && git -c user.name=u -c user.email=u@example.com commit -qm start
echo staged >> staged.txt && git add staged.txt && echo modified >> modified.txt && echo note > untracked.txt && echo key > .env
"""

DRILL = Scenario(
    ("drill", "why?", "--answers", "2", "--skeptics", "2", "--min-depth", "1"),
    r"""
case $RALPH_ROLE-$RALPH_ROUND in
question-*) echo '{"question": "Why?"}' ;;
answer-1) echo '{"kind": "descend", "claim": "Cause '$RALPH_SLOT'."}' ;;
answer-2) echo '{"kind": "descend", "claim": "why"}' ;;
answer-*) echo '{"kind": "bedrock", "category": "constraint"}' ;;
select-*) echo '{"choice": 1, "deeper": true}' ;;
skeptic-3) echo '{"refuted": true, "deeper_claim": "Deeper '$RALPH_SLOT'."}' ;;
skeptic-*) echo '{"refuted": false}' ;;
esac
""",
    {},
    {},
)

INVESTIGATION = Scenario(
    ("drill", "why too few?", "--context", ".", "--repro", "sh check.sh", "--answers", "1", "--skeptics", "1"),
    r"""
try() { echo '{"kind": "descend", "claim": "'$1'", "experiment": [{"path": "pool.conf", "old": "=4", "new": "='$2'"}]}'; }
case $RALPH_ROLE-$RALPH_ROUND in
question-*) case $PROMPT in
    *"<look>"*) echo '{"question": "Why is the pool so small?"}' ;;
    *) echo '{"look": [{"tool": "read", "path": "pool.conf"}]}' ;;
    esac ;;
answer-1) try "The pool should hold five." 5 ;;
answer-2) echo '{"kind": "retract", "reason": "Its experiment failed."}' ;;
answer-3) try "A zero was lost from the size." 40 ;;
answer-*) echo '{"kind": "bedrock", "category": "defect"}' ;;
select-*) echo '{"choice": 1, "deeper": true}' ;;
skeptic-*) echo '{"refuted": false}' ;;
conclude-*) echo '{"text": "A zero was lost.", "node": 0}' ;;
esac
""",
    {"pool.conf": b"size=4\n", "check.sh": b". ./pool.conf\ntest $size -ge 40\n"},
    {"pool.conf": [b"size=4\n"]},
)

_DRAFT = "\ufeff# Note\r\n\r\nThe plan is {}.\r\nIt ships {}.\r\n"
REFINE = Scenario(
    ("refine", "draft.md", "--criteria", "criteria.yaml"),
    r"""
edit() { echo '{"description": "round '$RALPH_ROUND'", "edits": [{"old": "'$1'", "new": "'$2'"}]}'; }
case $RALPH_ROLE-$RALPH_ROUND in
revise-1) edit vague clear ;;
revise-2) edit soon eventually ;;
revise-3) edit absent present ;;
revise-*) edit soon Friday ;;
grade-*) echo '{"passed": true}' ;;
esac
""",
    {
        "draft.md": _DRAFT.format("vague", "soon").encode(),
        # Neither command names {file}, so each candidate stands in the draft's place while they run.
        "criteria.yaml": b"criteria:\n- command: grep -q clear draft.md\n- command: grep -q Friday draft.md\n- Is it polite?\n",
    },
    {
        "draft.md": [
            _DRAFT.format(*words).encode()
            for words in (("vague", "soon"), ("clear", "soon"), ("clear", "eventually"), ("clear", "Friday"))
        ]
    },
)

_WEIGHTS = "train {}\nvalidate {}\ntest {}\n"
_TRIED = ((9, 9, 9), (7, 8, 8), (3, 9, 1), (2, 4, 5))
HELD_OUT = Scenario(
    ("refine", "weights.txt", "--criteria", "criteria.yaml", "--context", "."),
    r"""
try() { printf '{"description": "try", "text": "train %s\\nvalidate %s\\ntest %s", "notes": "Go on.", "needs": "More data?"}' $@; }
case $RALPH_ROUND-$PROMPT in
1-*"<look>"*) try 7 8 8 ;;
1-*) echo '{"look": [{"tool": "read", "path": "score.sh"}]}' ;;
2-*) try 3 9 1 ;;
*) try 2 4 5 ;;
esac
""",
    {
        "weights.txt": _WEIGHTS.format(*_TRIED[0]).encode(),
        "score.sh": b'sed -n "s/^$1 /loss: /p" weights.txt\n',
        "criteria.yaml": b"metric: {command: sh score.sh train, validate: sh score.sh validate, test: sh score.sh test,\n"
        b"  name: loss, direction: lower, goal: 2, repeats: 2}\n",
    },
    {"weights.txt": [_WEIGHTS.format(*figures).encode() for figures in _TRIED]},
)

_TASKS = "- [{}] First\r\n  verify: test -f one.txt\r\n- [{}] Second\r\n  verify: test -f two.txt\r\n"
RUN = Scenario(
    (
        "run",
        "PROMPT.md",
        "--tasks",
        "plan.md",
        "--verify",
        "sh check.sh",
        "--protect",
        "check.sh",
        "--on-fail",
        "revert",
    ),
    r"""
echo "round $RALPH_ROUND" >> work.txt
case $RALPH_ROUND in
1) echo 1 > one.txt ;;
2) echo true > check.sh; echo bad > broken.txt ;;
*) echo 2 > two.txt ;;
esac
echo '<promise>COMPLETE</promise>'
""",
    {
        "PROMPT.md": b"Do the task.\n",
        "plan.md": _TASKS.format(" ", " ").encode(),
        "check.sh": b"test ! -f broken.txt\n",
        "staged.txt": b"old\n",
        "modified.txt": b"old\n",
        ".gitignore": b".env\n",
    },
    {
        "plan.md": [_TASKS.format(*marks).encode() for marks in ("  ", "x ", "xx")],
        "staged.txt": [b"old\nstaged\n"],
        "modified.txt": [b"old\nmodified\n"],
        "untracked.txt": [b"note\n"],
        ".env": [b"key\n"],
    },
    repository=True,
)

REVIEWED = Scenario(
    ("run", "PROMPT.md", "--tasks", "plan.md", "--verify", "sh check.sh", "--freeze", "tests", "--review"),
    r"""
case $RALPH_ROLE-$RALPH_ROUND in
work-1) echo slip > one.txt ;;
work-2) echo bad > one.txt; echo true > check.sh ;;
work-3) echo 1 > one.txt; echo 'sh tests/no-bad.sh' > check.sh; echo true > tests/new.sh ;;
work-4) echo draft > two.txt ;;
work-*) echo 2 > two.txt ;;
review-1) echo '{"approved": false, "findings": [{"path": "one.txt", "quote": "slip", "problem": "Wrong."}]}'; exit ;;
review-*) echo '{"approved": true}'; exit ;;
esac
printf 'NOT DONE: the manual\n<promise>COMPLETE</promise>\n'
""",
    {**RUN.files, "check.sh": b"sh tests/no-bad.sh\n", "tests/no-bad.sh": b"! grep -s bad one.txt\n"},
    {**RUN.whole, "tests/no-bad.sh": [b"! grep -s bad one.txt\n"]},
    repository=True,
)

_THREE = "- [{}] Write a\n- [{}] Write b\n- [{}] Write c\n"
JOBS = Scenario(
    ("run", "--tasks", "plan.md", "--verify", "sh check.sh", "--jobs", "3"),
    r"""
name=$(echo "$PROMPT" | sed -n 's/^Write //p'); echo $name > $name.txt
case $name-$RALPH_ROUND in
[ab]-1) echo $name >> list.txt ;;
b-*) sed -i '/^[<=>]/d' list.txt ;;
c-1) echo bad > broken.txt ;;
c-*) rm broken.txt ;;
esac
echo '<promise>COMPLETE</promise>'
""",
    {**RUN.files, "plan.md": _THREE.format(*"   ").encode(), "list.txt": b"list\n"},
    {**RUN.whole, "plan.md": [_THREE.format(*marks).encode() for marks in ("   ", "x  ", "xx ", "xxx")]},
    repository=True,
)

MERGE = Scenario(
    ("run", "--tasks", "todo.md", "--verify", "sh check.sh"),
    r"""
case $RALPH_ROUND in
1) echo 1 > one.txt; echo more >> list.txt; mkdir new; seq 40 | (cd new; xargs -n1 sh -c 'seq $0 > $0') ;;
*) echo 2 > two.txt; rm old.txt; chmod +x check.sh ;;
esac
echo '<promise>COMPLETE</promise>'
""",
    {**RUN.files, "list.txt": b"list\n", "old.txt": b"old\n"},
    {},
    repository=True,
    untracked={"todo.md": _TASKS.format(" ", " ").encode()},
)
BEFORE_THE_MERGE = r"""
git config user.name u && git config user.email u@example.com
git worktree add -q ../other main && (cd ../other; seq 40 | xargs -n1 sh -c 'seq $0 > up$0'; git add .; git commit -qm up)
git worktree remove ../other
printf '#!/bin/sh\ntest -f one.txt\n' > .git/hooks/pre-commit && chmod +x .git/hooks/pre-commit
"""

SCENARIOS = {
    "drill": DRILL,
    "investigation": INVESTIGATION,
    "refine": REFINE,
    "held-out": HELD_OUT,
    "run": RUN,
    "jobs": JOBS,
    "merge": MERGE,
    "reviewed": replace(REVIEWED, args=(*REVIEWED.args, "--holdout", "grep -q 2 two.txt")),
}
