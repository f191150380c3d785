"""The recorded drill in examples/incident, which also holds the stored formats still."""

import json

from tests.support.sandbox import CHECKOUT

EXAMPLE = CHECKOUT / "examples/incident"


def test_the_recorded_drill_replays_and_reports_and_its_quotes_are_in_the_files(box):
    box.git("clone", "-q", EXAMPLE / "drill.bundle", "run")
    box.ralph("replay", "run")
    assert box.verdicts(box.cwd / "run") == ["DESCEND", "DESCEND", "DESCEND", "REFUTED", "DESCEND", "BEDROCK"]
    box.ralph("report", "run", "--format", "md", "-o", "report.md")
    assert "files/notes/finance-request.md:5" in (box.cwd / "report.md").read_text()
    nodes = json.loads((box.cwd / "run/tree.json").read_text())["nodes"]
    assert [node["basis"] for node in nodes] == ["human", "cited", "cited", "cited", "conjecture", "cited"]
    for cited in (cited for node in nodes for cited in node.get("evidence", ())):
        assert cited["quote"] in (EXAMPLE / cited["path"]).read_text().splitlines()[cited["line"] - 1]
