"""Coverage-guided fuzzing of the parsers: each input gives a value or a `RalphError`, never another exception.

.venv/bin/uv pip install atheris && .venv/bin/python -m tests.core.fuzz replies -max_total_time=60
"""

import contextlib
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["ralph"]):
    from ralph import Ask, RalphError, Reply
    from ralph.agents.replies import read_reply
    from ralph.loops.drill.replies import Answer
    from ralph.loops.drill.tree_file import dump_tree, load_tree
    from ralph.loops.refine.criteria.file import parse_criteria
    from ralph.loops.refine.criteria.readings import read_figure
    from ralph.system.durations import parse_duration
    from ralph.system.text import decode, newlines
    from ralph.tasks.file import parse_tasks


def text(data):
    return data.decode(errors="replace")


# Each parser, with inputs for the fuzzer to start from.
TARGETS = {
    "replies": (
        lambda data: read_reply(Reply(text(data)), Ask("answer", Answer)),
        [
            '<think>x</think>```json\n{"kind": "descend", "claim": "a \\u00e9", "evidence": [{"path": "a", "quote": "b"}]}\n```'
        ],
    ),
    "criteria": (
        lambda data: [parse_criteria(newlines(decode(data, name).text), name) for name in ("c.yaml", "c.md", "c.json")],
        [
            "goal: 2/3\nprotect: [a]\ncriteria:\n- Is it short?\n- &a {id: a, max_words: 3, required: true}\n- {<<: *a, id: b}\n- regex: 'a+'\n- keywords: [a, b]\n",
            "metric: {command: x, name: ms, direction: lower, goal: 1e3, repeats: 3, min_delta: 1%, timeout: 1m, resources: {GPU: 1}}\n",
            "assert:\n- {type: not-icontains-any, value: [a]}\ndefaultTest: {assert: [{type: llm-rubric, value: x}]}\n",
            '{"goal": "85%", "checks": [{"question": "Is it?", "hidden": true}, {"command": "x {file}"}]}',
            "# List\n\n- [ ] Is it short?\n1. Is it kind?\n",
        ],
    ),
    "tasks": (
        lambda data: [parse_tasks(data, "plan.md", reader) for reader in (1, 2)],
        [
            "# Plan\n- [ ] One\n  verify: `true`\n  - [x] Two\n## Optional\n1. [~] Three\n```\n- [ ] no\n```\n",
            '{"branchName": "b", "tasks": [{"id": 1, "title": "a", "priority": "high", "passes": false, "dependencies": [], "verify": ["x"]}]}',
            "## Validation\n- `make`\n### Task 1: a\n- [ ]* b\n### Task 2: c\nDepends on: Tasks 1-1\n| [ ] | d |\n",
            '{"master": {"tasks": [{"id": 1, "subtasks": [{"id": 1, "status": "done", "dependencies": ["1.1"]}]}]}}',
        ],
    ),
    "tasks-yaml": (
        lambda data: parse_tasks(data, "tasks.yaml"),
        ["tasks:\n  - title: a\n    completed: false\n    parallel_group: 1\n  - {id: b, depends_on: [a]}\n"],
    ),
    "durations": (lambda data: parse_duration(text(data), "x"), ["1h30m", "0.5 seconds"]),
    "metric": (
        lambda data: [read_figure(text(data), *how) for how in ((None,), ("ms",), (None, "ms=(.*)"))],
        ["METRIC ms=1.5e-3\nms: 1,234.5\n"],
    ),
    "tree": (
        lambda data: dump_tree(load_tree(data)),
        [
            '{"nodes": [{"id": 0, "parent": null, "claim": "a\\u00e9"}, {"id": "b", "parent": 0, "claim": "b", "x": 1.5}]}'
        ],
    ),
}


def main():
    parse, seeds = TARGETS[sys.argv.pop(1)]

    def attempt(data):
        with contextlib.suppress(RalphError):
            parse(data)

    corpus = Path(tempfile.mkdtemp(prefix="ralph-fuzz-"))
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_text(seed)
    atheris.Setup([*sys.argv, f"-artifact_prefix={corpus}/", "-timeout=10", str(corpus)], attempt)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
