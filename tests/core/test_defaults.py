"""The defaults of flags, and of stored settings."""

import re

import msgspec

from ralph.loops.drill.settings import DrillSettings
from ralph.loops.refine.settings import RefineSettings
from ralph.loops.run.settings import RunSettings


def test_a_stored_run_that_omits_a_setting_keeps_its_meaning():
    refine = msgspec.convert({"file": "", "cwd": "", "criteria_file": "", "checklist": {}}, RefineSettings)
    run = msgspec.convert({"top": "", "folder": "", "prompt": ""}, RunSettings)
    assert (refine.plateau, refine.candidates, run.promise, run.on_fail) == (3, 1, "COMPLETE", "keep")


def test_a_drill_stores_its_numbers_even_at_their_defaults():
    numbers = {"claim": "", "answers": 3, "skeptics": 3, "min_depth": 2}
    assert msgspec.to_builtins(DrillSettings(**numbers)) == numbers


def test_the_starter_config_gives_the_true_defaults(box):
    box.git("init", "-q")
    box.write("draft.md", "A draft.\n")
    box.ralph("init", "--checklist", "--prompt")
    loops = (["drill", "Why?"], ["refine", "draft.md", "--criteria", "checklist.yaml"], ["run"])

    def plans():
        common = ("--agent", "cmd:false", "--judge", "cmd:true", "--dry-run", "--json")
        return [box.ralph(*loop, *common).json for loop in loops]

    before, config = plans(), box.home / "config.yaml"
    top, sections = config.read_text().split("\ndrill:")
    config.write_text(top + "\ndrill:" + re.sub(r"# (?!verify|freeze|review|#)", "", sections))
    assert plans() == before
