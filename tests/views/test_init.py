"""`ralph init` and shell completion."""

import re
import subprocess
import sys
from pathlib import Path

from ralph.api.config import load_config
from ralph.store.home import Home
from ralph.store.prompts import packaged_prompts
from tests.views.runs import counted

EVERYTHING = ("init", "--checklist", "--prompt", "--copy-prompts")


def contents(root):
    return {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_the_config_changes_nothing_until_a_line_is_switched_on(box):
    box.ralph("init")
    assert list(contents(box.cwd)) == [".ralph/config.yaml"]
    home = Home(box.home)
    fresh = load_config(home)
    assert (fresh.common, fresh.sections) == ({}, {})
    home.config.write_text(re.sub(r"(?m)^( *)# ", r"\1", home.config.read_text()))
    edited = load_config(home)
    assert (edited.common["max_cost"], edited.sections["run"]["verify"]) == (5, ["make test"])
    assert edited.agents[edited.roles["skeptic"]].key_env == "OFFICE_API_KEY"


def test_the_starter_checklist_and_prompt_are_accepted_as_they_are(box):
    box.git("init", "-q")
    box.write("draft.md", "A draft. TODO\n")
    box.ralph(*EVERYTHING)
    judged = box.ralph(
        "refine", "draft.md", "--criteria", "checklist.yaml", "--dry-run", "--agent", "cmd:false", "--judge", "cmd:true"
    )
    assert "Does the first paragraph state the main point?" in judged.out
    assert "# How to work" in box.ralph("run", "--agent", "cmd:false", "--verify", "true", "--dry-run").out


def test_nothing_is_overwritten_or_hidden(box):
    for name in (".ralph/config.yaml", ".ralph/PROMPT.md", ".ralph/fix_plan.md", ".ralph/prompts/drill/answer.md"):
        box.write(name, "theirs")
    (box.cwd / "checklist.yaml").symlink_to("nowhere")
    before = contents(box.cwd)
    assert box.ralph(*EVERYTHING).out.count("already there") == 4
    after = contents(box.cwd)
    copies = {f".ralph/prompts/{name}": data for name, data in contents(packaged_prompts()).items() if "/" in name}
    assert after == copies | before


def test_a_home_that_cannot_be_written_is_named(box):
    box.write("file", "mine")
    assert "Cannot write" in box.ralph("init", "--home", "file/home", code=2).err


def test_bash_completes_commands_flags_and_run_ids(box):
    run = counted(rounds=1).path.name
    script = f"""
        PATH={Path(sys.executable).parent}:$PATH
        eval "$(_RALPH_COMPLETE=bash_source ralph)"
        try() {{ COMP_WORDS=(ralph "$@"); COMP_CWORD=$#; COMPREPLY=(); _ralph_completion ralph; echo "${{COMPREPLY[*]}}"; }}
        try repo; try report --format m; try report ""; try status 2
    """
    shown = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
    assert shown.stdout.splitlines() == ["report", "md mermaid", f"latest {run}", run]
