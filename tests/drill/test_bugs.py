"""How `python -m benchmarks.bugs score` marks a drill."""

import json

import pytest

from benchmarks.bugs.__main__ import bugs, score

BUG = next(bug for bug in bugs() if bug.function == "Symbols.branch_update")


@pytest.mark.parametrize(
    ("conclusion", "expected"),
    [
        ({"text": "See `Symbols.branch_update`.", "node": 2}, ("yes", "yes", "yes")),
        ({"text": "See `no_branch_update`.", "node": 1}, ("no", "yes", "no")),
        ({"text": "See branch_update().", "node": 3}, ("yes", "no", "no")),
        (None, ("no", "no", "no")),
    ],
)
def test_only_the_conclusion_and_its_own_chain_count(tmp_path, capsys, conclusion, expected):
    inside, outside = ({"path": BUG.file, "line": BUG.lines[1] + more, "quote": "x"} for more in (0, 1))
    nodes = [
        {"id": 0, "parent": None, "claim": BUG.question},
        {"id": 1, "parent": 0, "basis": "cited", "evidence": [inside]},
        {"id": 2, "parent": 1, "basis": "tested"},
        {"id": 3, "parent": 0, "basis": "cited", "evidence": [outside, inside | {"path": "other.py"}]},
    ]
    (tmp_path / "tree.json").write_text(json.dumps({"nodes": nodes}))
    (tmp_path / "outcome.json").write_text(json.dumps({"calls": 17, "result": {"conclusion": conclusion}}))
    score([tmp_path])
    marks = "names the function: {}; cites its lines: {}; tested: {}".format(*expected)
    assert f"{marks}; calls: 17\nmedian of calls: 17\n" in capsys.readouterr().out
