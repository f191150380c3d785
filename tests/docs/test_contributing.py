"""The loop that CONTRIBUTING.md shows works as a built-in one, with no other change to ralph."""

import re
import shutil

from tests.support.sandbox import CHECKOUT


def test_a_loop_is_one_package_one_command_and_one_line(box):
    copy, page = box.root / "copy", (CHECKOUT / "CONTRIBUTING.md").read_text()
    for name in ("ralph", "prompts"):
        shutil.copytree(CHECKOUT / name, copy / name)
    files = dict(re.findall(r"^# (ralph/\S+)\n(.*?)(?=^# ralph/|^```)", page, re.S | re.M))
    files |= dict(re.findall(r"`(prompts/\S+)`: `(.*?)`", page))
    files |= {"ralph/loops/count/__init__.py": "", "ralph/loops/count/views/__init__.py": ""}
    line = re.search(r'`("count": .*?)`', page)[1]
    files["ralph/registry.py"] = (copy / "ralph/registry.py").read_text().replace("LOOPS = {", f"LOOPS = {{{line},")
    for name, text in files.items():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        (copy / name).write_text(text)

    def ralph(*args, code=0):
        return box.ralph(*args, env={"PYTHONPATH": str(copy)}, code=code).out

    box.write(".ralph/config.yaml", "count:\n  max_rounds: 2\n")
    assert "Count to 3." in ralph("--help")
    assert "Counted to 2." in ralph("count", "--agent", box.agent("reply = {'number': round}"), code=3)
    assert "What comes after 1?" in box.calls(round=2)[0]["prompt"]
    assert "done: reached 3" in ralph("resume", "--max-rounds", 9)
    assert "rounds 0 to 3" in ralph("replay")
    assert "COUNT" in ralph("report")
