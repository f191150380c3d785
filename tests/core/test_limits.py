"""Input past each stated limit is refused, under a memory cap."""

import resource
import sys

import pytest

CAP = 400_000_000
HUGE = 20 * CAP
ALIASES = "a: &a [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{b}: &{b} [{f'*{a}, ' * 9}]\n" for a, b in zip("abcdefghi", "bcdefghij", strict=True)
)
REFINE = ["refine", "draft.md", "--criteria", "criteria.yaml"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.parametrize(
    ("args", "name", "content", "cause"),
    [
        (["drill", "-"], "stdin", HUGE, "20,000 characters"),
        (REFINE, "draft.md", HUGE, "2 MB"),
        (REFINE, "criteria.yaml", HUGE, "1 MB"),
        (REFINE, "criteria.yaml", "".join(f"- contains: w{n}\n" for n in range(501)), "500"),
        (REFINE, "criteria.yaml", "criteria: " + "[" * 25 + "]" * 25, "20 levels"),
        (REFINE, "criteria.yaml", ALIASES + "criteria: *j", "aliases"),
        ([*REFINE, "--candidates", "33"], "stdin", "", "32"),
        (["run"], "PROMPT.md", HUGE, "2 MB"),
        (["run", "--tasks", "plan.md"], "plan.md", HUGE, "2 MB"),
    ],
    ids=["claim", "draft", "criteria", "count", "nesting", "aliases", "fan-out", "prompt", "tasks"],
)
def test_refused(box, args, name, content, cause):
    box.git("init", "-q")
    for file, text in {
        "draft.md": "Text.",
        "criteria.yaml": "- contains: a",
        "PROMPT.md": "Work.",
        "stdin": "",
    }.items():
        box.write(file, text)
    with (box.cwd / name).open("w") as file:
        file.truncate(content) if content == HUGE else file.write(content)
    with (box.cwd / "stdin").open() as stdin:
        process = box.start(
            *args,
            "--agent",
            "cmd:true",
            stdin=stdin,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP)),
        )
    assert cause in box.finish(process, code=2, stdin=None).err
    assert not box.home.exists()
