"""Reading a file of claims."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph.loops.drill.claims_file import parse_claims

CLAIMS = ["Why is the café slow, really?", "-5% growth since 1.10", '#12 says "no"', "2024. was flat"]


@pytest.mark.parametrize(
    "form",
    [
        "{}",
        "  {}\t",
        "- {}",
        "* {}",
        "+ {}",
        "•\t{}",
        "•{}",
        "– {}",
        "1. {}",
        "12) {}",
        "(3) {}",
        "- [ ] {}",
        "> {}",
        "\ufeff{}",
    ],
)
def test_bullets_and_numbers_are_not_part_of_a_claim(form):
    assert parse_claims("\n\n".join(map(form.format, CLAIMS)), "f") == (CLAIMS, [])


def test_a_column_saved_by_a_spreadsheet():
    assert parse_claims('"Why ""slow"", really?",,\n,,\n"a" or "b"\n', "f") == (
        ['Why "slow", really?', '"a" or "b"'],
        [],
    )


def test_every_line_of_text_that_is_skipped_is_named():
    claims, notices = parse_claims("# Incidents\n---\n- one\n-\n```\ntwo\n```\n* one\n", "f")
    assert claims == ["one", "two"]
    assert notices == [
        "f, line 1: skipped, as a heading or a comment: # Incidents",
        "f, line 8: skipped, since it repeats line 3.",
    ]


@given(st.text())
def test_any_text_gives_distinct_one_line_claims(text):
    claims, _ = parse_claims(f"first\n{text}", "f")
    assert claims[0] == "first" and len(set(claims)) == len(claims)
    assert all(claim.strip() and len(claim.splitlines()) == 1 for claim in claims)


def test_a_file_from_windows_and_stdin(box):
    data = "\r\n".join(CLAIMS).encode("utf-16")
    box.write("claims.txt", data)
    for name in ("claims.txt", "-"):
        plan = box.ralph("drill", "--claims", name, "--agent", box.agent(), "--dry-run", "--json", stdin=data).json
        assert [item["subject"] for item in plan["items"]] == CLAIMS
    assert not box.home.exists() and not box.calls()
