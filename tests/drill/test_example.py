"""The recorded drill in examples/real-bug."""

import json

from tests.support.sandbox import CHECKOUT

EXAMPLE = CHECKOUT / "examples/real-bug"


def test_the_recorded_drill_replays_and_reports_and_is_what_its_readme_says(box):
    box.git("clone", "-q", EXAMPLE / "drill.bundle", "run")
    box.ralph("replay", "run")
    assert box.verdicts(box.cwd / "run") == ["BEDROCK"]
    assert "tomlkit/items.py:725" in box.ralph("report", "run", "--format", "md").out
    outcome = json.loads((box.cwd / "run/outcome.json").read_text())
    assert (outcome["calls"], outcome["result"]["bedrocks"][0]["basis"]) == (10, "tested")
    assert "In one round and 10 calls" in " ".join((EXAMPLE / "README.md").read_text().split())
