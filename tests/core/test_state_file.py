"""A `state.json` that a person has edited, in each loop."""

from functools import partial

import pytest

from tests.views.runs import coded, drilled, refined

pytestmark = pytest.mark.tampered


@pytest.mark.parametrize(
    ("make", "field"), [(partial(drilled, max_rounds=1), "spins"), (refined, "flat"), (coded, "idle")]
)
def test_a_broken_edit_is_named_by_its_line_with_the_next_step(box, make, field):
    path = make().path / "state.json"
    for content, said in (
        (f'{{\n  "branch": "b",\n  "{field}": 1 1\n}}'.encode(), "line 3: not valid JSON"),
        (f'{{\n  "branch": "b",\n\n  "{field}": "one"\n}}'.encode("utf-16"), "line 4: Expected `int`, got `str`"),
        (bytes(64), "line 1: it is not text"),
    ):
        path.write_bytes(content)
        resumed = box.ralph(
            "resume", "--agent", box.agent(), "--judge", "cmd:false", "--max-rounds", 30, "--json", code=1
        )
        assert resumed.json["reason"].startswith(f"state.json, {said}")
        assert resumed.json["reason"].endswith("then run `ralph resume`.")
