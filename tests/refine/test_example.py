"""The classifier in examples/, and its recorded run."""

import json
import shutil

from tests.refine.helpers import read, refine, whole, writer
from tests.support.sandbox import CHECKOUT

EXAMPLE = CHECKOUT / "examples/classifier"


def test_the_recorded_result_is_what_the_example_gives_and_its_readme_says(box):
    recorded = box.root / "run"
    box.git("clone", "-q", EXAMPLE / "refine.bundle", recorded)
    box.ralph("replay", recorded)
    shutil.copytree(EXAMPLE, box.cwd, dirs_exist_ok=True)
    agent = writer(whole((recorded / "classify.py").read_text()))
    result = refine(box, read(box, "criteria.yaml"), agent, None, "classify.py").result
    stored = json.loads((recorded / "outcome.json").read_text())["result"]
    assert all(result[key] == stored[key] for key in ("start_score", "score", "validate", "test"))
    rows = {"train": {"start": result["start_score"], "final": result["score"]}} | result
    for split in ("train", "validate", "test"):
        assert f"| {split} | {rows[split]['start']} | {rows[split]['final']} |" in read(box, "README.md")
