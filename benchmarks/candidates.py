"""A refine round with 8 candidates beside one with 1. Every call takes 2 s, and every round is a keep."""

from functools import partial

from benchmarks.rig import interleave, round_seconds, row, scratch

ROUNDS, TIMES = 2, 2
WORDS = ("alpha", "bravo", "charlie")

# In round N each writer adds the Nth word, in a text of its own. The judge looks for the word that it is asked about.
WRITER = f"""
cat > /dev/null; sleep 2
words=$(echo {" ".join(WORDS)} | cut -d ' ' -f 1-$RALPH_ROUND | sed 's/[a-z]*/has-&/g')
echo '{{"description": "Add a word", "text": "Notes by writer '$RALPH_SLOT': '$words'"}}'
"""
JUDGE = """
prompt=$(cat); sleep 2
rest=${prompt#*wants-}
case $prompt in *"has-${rest%%[?]*}"*) echo '{"passed": true}';; *) echo '{"passed": false}';; esac
"""
CRITERIA = {
    "measured": "".join(f"  - {{contains: has-{word}}}\n" for word in WORDS),
    "judged": "".join(f"  - Does it please a reader who wants-{word}?\n" for word in WORDS),
}


def _refine(kind: str, candidates: int) -> list[float]:
    files = {"writer.sh": WRITER, "judge.sh": JUDGE, "draft.md": "Notes.\n", "c.yaml": f"criteria:\n{CRITERIA[kind]}"}
    with scratch(files) as project:
        args = [
            "refine",
            "draft.md",
            "--criteria",
            "c.yaml",
            "--agent",
            "cmd:sh writer.sh",
            "--judge",
            "cmd:sh judge.sh",
        ]
        return round_seconds(project, [*args, "--candidates", str(candidates), "--max-rounds", str(ROUNDS)], "KEEP")


def main() -> None:
    for kind in CRITERIA:
        found = interleave({"eight": partial(_refine, kind, 8), "one": partial(_refine, kind, 1)}, TIMES)
        row(f"A round of 8 candidates, {len(WORDS)} {kind} criteria", found["eight"], "1 candidate", found["one"], 1.3)
