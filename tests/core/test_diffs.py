"""Diffs of texts of any length, and the line ends that rest on them."""

import difflib
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph.system.diffs import compare, hunks
from ralph.views.round import diff
from ralph.workspace.onefile.draft import Draft

LINES = st.lists(st.sampled_from(["a", "b", "c", ""]), max_size=20)


def patched(old, new, groups):
    result, position = [], 0
    for stretch in (stretch for group in groups for stretch in group):
        assert stretch.old.start >= position
        result += old[position : stretch.old.start] + (old[stretch.old] if stretch.same else new[stretch.new])
        position = stretch.old.stop
    return result + old[position:]


def rows(count, kinds):
    draw = random.Random(1)
    return [f"row {draw.randrange(kinds)}" for _ in range(count)]


@given(LINES, LINES)
def test_a_diff_turns_the_old_text_into_the_new(old, new):
    stretches = list(compare(old, new))
    assert [line for stretch in stretches for line in old[stretch.old]] == old
    assert [line for stretch in stretches for line in new[stretch.new]] == new
    assert patched(old, new, [stretches]) == patched(old, new, hunks(old, new, 2)) == new


@given(st.sets(st.integers(0, 29)), st.sets(st.integers(0, 29)))
def test_the_unified_format(gone, come):
    old, new = ([f"{number}\n" for number in range(30) if number not in left_out] for left_out in (gone, come))
    assert diff("".join(old).encode(), "".join(new).encode(), "f") == "".join(
        difflib.unified_diff(old, new, "a/f", "b/f")
    )


@pytest.mark.parametrize("kinds", [2, 400, 10**9])
@pytest.mark.parametrize(
    ("edit", "kept"),
    [
        (lambda old: old[1:5000] + old[12_000:-1], 22_998),
        (lambda old: old[4000:] + old[:4000], 26_000),
        (lambda old: [f"{line}!" if number % 1000 == 0 else line for number, line in enumerate(old)], 29_970),
        (lambda old: [f"{line}!" if number % 2 else line for number, line in enumerate(old)], 0),
        (sorted, 0),
    ],
    ids=["cut", "moved", "scattered", "every other", "sorted"],
)
def test_a_long_text_keeps_the_lines_that_stayed(kinds, edit, kept):
    old = rows(30_000, kinds)
    new = edit(old)
    stretches = list(compare(old, new))
    assert patched(old, new, [stretches]) == patched(old, new, hunks(old, new, 3)) == new
    assert sum(len(old[stretch.old]) for stretch in stretches if stretch.same) >= 0.99 * kept


@pytest.mark.parametrize("kinds", [1, 2, 400])
def test_lines_that_are_changed_in_place_keep_their_ends_however_alike(kinds):
    draw = random.Random(2)
    old = [row + draw.choice(["\n", "\r\n"]) for row in rows(20_000, kinds)]
    new = [f"new {line}" if number % 2 else line for number, line in enumerate(old)]
    assert Draft("".join(old)).with_text("".join(new).replace("\r", "")).raw.splitlines(True) == new


@pytest.mark.parametrize("kinds", [400, 10**9])
def test_each_line_of_a_long_draft_keeps_its_own_end(kinds):
    draw = random.Random(2)
    old = [row + draw.choice(["\n", "\r\n"]) for row in rows(20_000, kinds)]
    new = [f"new {line}" if number % 100 == 50 else line for number, line in enumerate(old)]
    del new[5000:9000]
    assert Draft("".join(old)).with_text("".join(new).replace("\r", "")).raw.splitlines(True) == new
