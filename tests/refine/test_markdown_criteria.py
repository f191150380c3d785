"""Nested and struck-out items in a Markdown list of criteria."""

import pytest

from ralph import UsageError
from ralph.loops.refine.criteria.file import parse_criteria

A, B = "Is the owner named?", "Is there a date?"


def read(text):
    checklist, warnings = parse_criteria(text, "c.md")
    return [(c.wording, c.guidance) if c.guidance else c.wording for c in checklist.criteria], warnings


@pytest.mark.parametrize("parent", [A, f"[ ] {A}", "The owner is named", "Names the owner."])
@pytest.mark.parametrize(
    "note",
    ['e.g. "Ada"', 'E.g., "Who is it?"', "*Example:* Ada owns it", "Bad: someone will", '"Ask Ada"', "z. B. Ada"],
)
def test_an_example_is_guidance_for_its_parent(parent, note):
    assert read(f"- {parent}\n  - {note}\n- {B}\n") == ([(parent.removeprefix("[ ] "), note), B], [])


@pytest.mark.parametrize(
    ("text", "criteria"),
    [
        (f"1. {A}\n  - A team is not enough\n    - nor is a role\n", [(A, "A team is not enough; nor is a role")]),
        (f"- {A}\n  - Example: Who owns it?\n", [(A, "Example: Who owns it?")]),
        (f"- {A}\n  - Examples:\n    - Is it Ada?\n", [(A, "Examples:; Is it Ada?")]),
        ("- [ ] Names the owner\n  - A team is not enough\n", [("Names the owner", "A team is not enough")]),
        ("- Each step is one action\n  - Two verbs are two\n", [("Each step is one action", "Two verbs are two")]),
        ("- Avoids these words:\n  - synergy\n  - leverage\n", [("Avoids these words:", "synergy; leverage")]),
        (f"- {A}\n  - {B}\n    - e.g. May 3\n", [A, (B, "e.g. May 3")]),
        (f"- {A}\n  - [ ] Gives a date\n  - max_words: 9\n", [A, "Gives a date", "Has at most 9 words"]),
        ("- **Style**\n  - Uses the active voice\n  - No jargon\n", ["Uses the active voice", "No jargon"]),
        ("- Each of the sections must:\n  - have a title\n  - be short\n", ["have a title", "be short"]),
        (f"- [ ] What a reader needs to know\n  - {A}\n    - e.g. Ada\n  - {B}\n", [(A, "e.g. Ada"), B]),
        (f"- Basics\n  - Note: all matter\n  - Examples: do they run?\n  - {B}\n", ["Examples: do they run?", B]),
        ('- Basics\n  - "Save" is in bold\n  - Example code runs\n', ['"Save" is in bold', "Example code runs"]),
        ("- max_words: 9\n  - e.g. one line\n", ["Has at most 9 words"]),
        (f"- Old\n  - ~~{A}~~\n- {B}\n", [B]),
        (f"- {A}\n  - ~~e.g. Ada~~\n  - ~~{B}~~\n", [A]),
        (f"- ~~Is it short?~~ {A}\n- Is there a ~~day~~ date?\n", [A, B]),
        ("- ~~Never~~ Always names the owner\n", ["Always names the owner"]),
        ("- Is `~~x~~` avoided?\n- Is it ~5 to ~9 lines?\n", ["Is `~~x~~` avoided?", "Is it ~5 to ~9 lines?"]),
        ("- not_contains: ~~x~~\n", ["Does not contain `~~x~~`"]),
        (f"{A}\n~~Is it short?~~\n{B}\n", [A, B]),
    ],
)
def test_readings(text, criteria):
    assert read(text)[0] == criteria


@pytest.mark.parametrize(
    "item",
    [
        "[ ] ~~Is it short?~~",
        "~~Is it short?~~ (dropped in May)",
        "~~Is it short?~~ no longer needed",
        "**~~Is it short?~~**",
        "~~Is it ~5 lines?~~",
        "~~[ ] Is it short?~~",
        "~~Is it\n  short?~~",
        "~Is it short?~",
        "<del>Is it short?</del>",
        "<s>Is it <b>short</b>?</s>",
        "[~] Is it short?",
        "[-] Is it short?",
        "~~max_words: 9~~",
        "~~Length~~\n  - Is it short?",
    ],
)
def test_a_struck_out_item_is_left_out_with_a_warning(item):
    criteria, [warning] = read(f"- {A}\n- {item}\n- {B}\n")
    assert criteria == [A, B] and "line 2: struck out" in warning


def test_a_sub_bullet_that_might_have_been_meant_as_a_criterion_is_named():
    assert read(f"- {A}\n  - Gives a date\n")[1] == [
        "c.md, line 2: not a criterion, but guidance for the one on line 1: Gives a date"
    ]


def test_a_list_that_is_all_struck_out_is_refused():
    with pytest.raises(UsageError, match="no list of criteria"):
        read(f"- ~~{A}~~\n")
