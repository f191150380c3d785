"""The runs that an archive holds, by folder name. Each is stored half-way, and a resume finishes it.

The agents are shell scripts, which the archive holds too.
"""

from dataclasses import dataclass, replace

from tests.faults.scenarios import DRILL, HELD_OUT, INVESTIGATION, JOBS, REFINE, REVIEWED, RUN, Scenario

WAIT = 'wait_at() { if [ "$KILL_AT" = "$1" ]; then touch "$HOME/waiting"; sleep 60; fi; }\n'


@dataclass(frozen=True)
class Stored:
    scenario: Scenario
    before: str
    """The verdicts from round 1 on, as stored."""
    after: str
    """Those that a resume adds."""
    kill_at: str = ""
    """Where ralph is killed. Without it, the run ends at the config's limit of two rounds."""
    asked_again: tuple = ()
    """The calls that the killed round still needs. All its others are saved."""
    typed: tuple = ("", "")
    """What the person types, at first and on the resume."""


def with_args(scenario, *args, **changes):
    return replace(scenario, args=(*scenario.args, *args), **changes)


def waiting(scenario):
    """Its agent waits to be killed at `<role>-<round>`, once it has done its work."""
    return replace(scenario, script=f"{WAIT}{scenario.script}wait_at $RALPH_ROLE-$RALPH_ROUND\n")


CONTEXT = Scenario(
    ("drill", "why is the export slow?", "--context", "notes", "--answers", "2", "--skeptics", "1"),
    r"""
cite() { echo '{"kind": "descend", "claim": "'$1'", "evidence": [{"path": "notes/'$2'", "quote": "'$3'"}]}'; }
case $RALPH_ROLE-$RALPH_ROUND-$RALPH_SLOT in
question-*) echo '{"question": "Why is the export slow?"}' ;;
answer-1-1) cite "The export scans every order." export.log "export scanned 90000 orders" ;;
answer-1-2) cite "The disk is full." export.log "no space left on the device" ;;
answer-2-*) cite "The index was dropped." changes.md "dropped the index on orders" ;;
answer-*) echo '{"kind": "bedrock", "category": "constraint"}' ;;
select-*) echo '{"choice": 1, "deeper": true}' ;;
skeptic-*) echo '{"refuted": false}' ;;
esac
""",
    {
        "notes/export.log": b"02:00 export started\n02:41 export scanned 90000 orders\n",
        "notes/changes.md": "# Changes\r\n\r\nThe café team dropped the index on orders.\r\n".encode("cp1252"),
    },
    {},
)

SKEPTICS = Scenario(
    ("drill", "why?", "--answers", "1", "--skeptics", "3", "--min-depth", "0"),
    r"""
case $RALPH_ROLE-$RALPH_ROUND-$RALPH_SLOT in
question-*) echo '{"question": "Why?"}' ;;
answer-2-*) echo '{"kind": "branch", "claim": "A second cause."}' ;;
answer-*) echo '{"kind": "bedrock", "category": "constraint"}' ;;
select-*) echo '{"choice": 1, "deeper": true}' ;;
skeptic-1-3) echo 'no JSON' ;;
skeptic-1-*) echo '{"refuted": true, "deeper_claim": "Deeper '$RALPH_SLOT'."}' ;;
skeptic-*-1) echo '{"refuted": true, "deeper_claim": "A lone doubt."}' ;;
skeptic-*) echo '{"refuted": false}' ;;
esac
""",
    {},
    {},
)

METRIC = Scenario(
    ("refine", "delay.txt", "--criteria", "criteria.yaml"),
    r"""
case $RALPH_ROUND in 1) delay=70 ;; 2) delay=80 ;; *) delay=10 ;; esac
echo '{"description": "try '$delay'", "text": "'$delay'"}'
""",
    {
        "delay.txt": b"90\n",
        "bench.sh": b'echo "METRIC ms=$(cat delay.txt)"\n',
        "criteria.yaml": b"metric: {command: sh bench.sh, name: ms, direction: lower, goal: 20}\n"
        b"criteria:\n- regex: '^[0-9]+$'\nprotect: [bench.sh]\n",
    },
    {},
)

CANDIDATES = Scenario(
    ("refine", "draft.md", "--criteria", "criteria.yaml", "--candidates", "2", "--source", "facts.md"),
    r"""
edit() { echo '{"description": "say '$2'", "edits": [{"old": "'$1'", "new": "'$2'"}]}'; }
has() { case $PROMPT in *"$1"*) echo '{"passed": true}' ;; *) echo '{"passed": false, "reason": "It does not."}' ;; esac; }
case $RALPH_ROLE-$RALPH_ROUND-$RALPH_SLOT in
revise-1-1) edit someone somebody ;;
revise-1-2) edit someone Support ;;
revise-2-*) edit soon eventually ;;
revise-*) edit soon Friday ;;
grade-*-1) has "Support ships" ;;
grade-*-2) has "it Friday" ;;
grade-*) has "# Note" ;;
esac
""",
    {
        "draft.md": b"# Note\n\nThe plan is that someone ships it soon.\n",
        "facts.md": b"The release is due this week.\n",
        "criteria.yaml": b"criteria:\n- Is the owner named?\n- Is the day named?\n- {question: 'Has it a title?', hidden: true}\n",
    },
    {},
)

TASKS = Scenario(
    ("run", "PROMPT.md", "--tasks", "prd.json"),
    r"""
case $RALPH_ROUND in 1) echo 1 > one.txt ;; 2) echo 2 > wrong.txt ;; *) echo 2 > two.txt ;; esac
echo '<promise>COMPLETE</promise>'
""",
    {
        **{name: RUN.files[name] for name in ("PROMPT.md", "staged.txt", "modified.txt", ".gitignore")},
        "prd.json": b'{"branchName": "feature", "userStories": [\n'
        b'{"id": "B", "title": "Second", "passes": false, "dependsOn": ["A"], "verify": "test -f two.txt"},\n'
        b'{"id": "A", "title": "First", "passes": false, "verify": "test -f one.txt"}]}\n',
    },
    {},
    repository=True,
)

PLAN = Scenario(
    ("plan", "greet people by name"),
    r"""
task() { echo '{"number": '$1', "title": "Part '$1'", "files": ["greet.sh"], "description": "- [ ] Greet.", "depends_on": ['$2'], "criteria": ["It greets"], "verify": "sh test'$1'.sh"}'; }
draft() { echo '{"title": "Greet", "goal": "Greet by name.", "validation": ["make test"], "tasks": ['"$(task 1), $(task 2 $1)"']}'; }
case $RALPH_ROUND-$PROMPT in
1-*"7 more times"*) draft 3 ;;
1-*) echo '{"look": [{"tool": "read", "path": "greet.sh"}]}' ;;
2-*) echo 'no JSON' ;;
*) draft 1 ;;
esac
""",
    {"README.md": b"Greets.\n", "Makefile": b"test:\n\tsh greet.sh\n", "greet.sh": b"echo hello\n"},
    {},
)

BATCH = replace(
    DRILL, args=("drill", "--claims", "claims.txt", *DRILL.args[2:]), files={"claims.txt": b"why?\nWhy!!\n"}
)

KILLED_IN_A_CHECK = replace(
    RUN, files={**RUN.files, "check.sh": f"{WAIT}wait_at verify-$RALPH_ROUND\ntest ! -f broken.txt\n".encode()}
)

STRAY_BYTE = replace(
    REFINE, files={**REFINE.files, "draft.md": "The café plan is vague. ".encode() + b"It\x92s due soon.\n"}
)

STORED = {
    "drill": Stored(DRILL, "DESCEND SPIN", "REFUTED BEDROCK"),
    "refine": Stored(REFINE, "KEEP REVERT", "CRASH KEEP"),
    "run": Stored(RUN, "PASS FAIL", "PASS"),
    "context": Stored(CONTEXT, "DESCEND DESCEND", "BEDROCK"),
    "skeptics": Stored(SKEPTICS, "REFUTED BRANCH", "BEDROCK BEDROCK"),
    "interview": Stored(
        with_args(DRILL, "--interactive"),
        "DESCEND UNDO",
        "DESCEND BEDROCK",
        typed=("Nobody owns the build.\n/undo\n", "The build is slow.\n/bedrock constraint\n"),
    ),
    "investigation": Stored(INVESTIGATION, "DESCEND RETRACT", "DESCEND BEDROCK"),
    "metric": Stored(METRIC, "KEEP REVERT", "KEEP"),
    "held-out": Stored(HELD_OUT, "KEEP REVERT", "KEEP"),
    "candidates": Stored(CANDIDATES, "KEEP REVERT", "KEEP"),
    "stray-byte": Stored(STRAY_BYTE, "KEEP REVERT", "CRASH KEEP"),
    "tasks": Stored(TASKS, "PASS FAIL", "PASS"),
    "reviewed": Stored(REVIEWED, "PASS FAIL", "PASS PASS"),
    "worktree": Stored(with_args(RUN, "--worktree"), "PASS FAIL", "PASS"),
    "jobs": Stored(JOBS, "PASS FAIL", "PASS PASS"),
    "plan": Stored(PLAN, "FAIL ERROR", "PASS"),
    "killed-plan": Stored(waiting(PLAN), "FAIL", "ERROR PASS", "plan-2", ("plan",)),
    "batch": Stored(BATCH, "DESCEND SPIN", "REFUTED BEDROCK"),
    "killed-drill": Stored(
        waiting(with_args(DRILL, "--max-rounds", "9")),
        "DESCEND SPIN",
        "REFUTED BEDROCK",
        "skeptic-3",
        ("select", "skeptic"),
    ),
    "killed-investigation": Stored(
        waiting(INVESTIGATION), "", "DESCEND RETRACT DESCEND BEDROCK", "select-1", ("select",)
    ),
    "killed-refine": Stored(waiting(REFINE), "", "KEEP REVERT CRASH KEEP", "grade-1", ("grade",)),
    "killed-run": Stored(waiting(RUN), "PASS", "FAIL PASS", "work-2", ("work",)),
    "killed-run-in-a-check": Stored(KILLED_IN_A_CHECK, "PASS", "FAIL PASS", "verify-2"),
}
