"""Criteria files as people write them, and the number in a metric's output."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph import UsageError
from ralph.loops.refine.criteria.checks import failure_of
from ralph.loops.refine.criteria.file import parse_criteria

A, B = "Is the owner named?", "Is there a date for the fix?"
SHAPES = [
    ("c.yaml", f"criteria:\n  - {A}\n  - {B}  # for now\n"),
    ("c.yaml", f"- {A}\n\n- >-\n  Is there a date\n  for the fix?\n"),
    ("c.yml", f"Review:\n  Rubric:\n    CHECKS:\n      - Question: {A}\n      - {{name: b, type: llm, rule: '{B}'}}\n"),
    ("c.yaml", f"dimensions:\n  a: {A}\n  b:\n    pass: {B}\n    fail: No day is given.\n"),
    ("c.yaml", f"a: {A}\nb: {B}\n"),
    ("c.yaml", f"criteria:\n  people: ['{A}']\n  time:\n    - {B}\n"),
    ("c.yaml", f"criteria:\n  - name: All\n    items:\n      - {A}\n      - {B}\n"),
    ("c.yaml", f"criteria: |\n  1. {A}\n  2. {B}\n"),
    ("c.yaml", f"- [ ] {A}\n- [x] {B}\n"),
    ("c.json", json.dumps({"questions": [A, {"text": B}]}, indent="\t")),
    ("c.txt", json.dumps([A, B])),
    ("c.md", f"---\ngoal: 2\n---\n# Title\n\n- [ ] {A}\n* [x] Is there a date\n  for the fix?\n\n<!-- - Old? -->\n"),
    ("c.md", f"- Basics:\n  - {A}\n  - {B}\n"),
    ("c.txt", f"Checks\n1) {A}\n2) {B}\n"),
    ("c.txt", f"    \u2022\t{A}\n    \u2022\t{B}\n"),
    ("c.txt", f"1. {A}\n\x1b[1m2. {B}\x1b[0m\n"),
    ("c.yaml", f"```yaml\ncriteria:\n  - {A}\n  - {B}\n```\n"),
    ("63", f"- id: a\n  question: {A}\n- {B}\n"),
    ("c", f"{A}\n{B}\n"),
]


def parse(text, name="c.yaml"):
    return parse_criteria(text, name)[0]


@pytest.mark.parametrize(("name", "text"), SHAPES)
def test_each_shape_gives_the_same_questions(name, text):
    checklist = parse(text, name)
    assert [(criterion.question, criterion.judged) for criterion in checklist.criteria] == [(A, True), (B, True)]
    assert checklist.goal == 2


@pytest.mark.parametrize(
    ("entry", "wording"),
    [
        ("Voice: is it active?", "Voice: is it active?"),
        ("Command: is it in a code block?", "Command: is it in a code block?"),
        ("Tone: 语气是否友好", "Tone: 语气是否友好"),
        ("Title: is it short?", "Title: is it short?"),
        ("Is bug #7 named?", "Is bug #7 named?"),
        ("contains: issue #7", "Contains `issue #7`"),
        ("contains: 2.50 # the price", "Contains `2.50`"),
        ("contains: 007", "Contains `007`"),
        ("not-contains: off", "Does not contain `off`"),
        ("contains: null", "Contains `null`"),
        ("maxWords: 1,200", "Has at most 1200 words"),
        ("{min_words: 2, max_words: 4}", "Has at least 2 words; Has at most 4 words"),
    ],
)
def test_values_stay_as_typed(entry, wording):
    assert [criterion.wording for criterion in parse(f"criteria:\n  - {entry}\n").criteria] == [wording]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (f"owner: me\ncriteria: ['{A}']", "line 1: `owner`"),
        (f"- question: {A}\n  weight: 2", "line 2: `weight`"),
        ("- Is bug # 7 named?", "cut at the #"),
        ("- not_contains: [TBD]", "brackets"),
        (f"Is this one lost?\n\n- [ ] {A}", "line 1: not in the list"),
    ],
)
def test_nothing_is_dropped_silently(text, warning):
    [found] = parse_criteria(text, "c.yaml")[1]
    assert warning in found


BOMB = "a: &a [x, x, x, x, x, x, x, x]\n" + "".join(
    f"{name}: &{name} [{', '.join(['*' + before] * 8)}]\n" for before, name in zip("abcdefg", "bcdefgh", strict=True)
)
REFUSED = [
    ("criteria:\n  - id: a\n    min_word: 3", "line 3.*Did you mean `min_words`"),
    ("- contain: the word", "line 1.*Did you mean `contains`"),
    (f"- question: {A}\n  requried: true", "line 2.*`required`"),
    (f"gaol: 1\ncriteria: ['{A}']", "line 1.*`goal`"),
    (f"critera: ['{A}']", "line 1.*`criteria`"),
    ("- {type: script, question: It builds.}", "no `command`"),
    ("- {question: Is it short, clear and kind}", "a comma cuts off"),
    ('{"skill_name": "a", "evals": [{"id": 1, "assertions": ["Names an owner"]}]}', "skill's evals.json"),
    ("- Rate the clarity from 1 to 10", "asks for a rating"),
    ("- How clear is it?", "asks for a rating"),
    ("- contains: #tag", "line 1.*empty"),
    ("- contains: !important", "tag"),
    ("criteria:\n  ? no value", "empty"),
    ("- max_words:300", "plain space"),
    ("- contains:\xa0word", "plain space"),
    ("- max_words: many", "whole number"),
    ("- regex: '('", "not a valid regular expression"),
    ('- regex: "\\bword"', "backspace"),
    ("- regex: '((a{999}){999}){999}'", "too large"),
    ("- {contains: a, hidden: true}", "no criterion that earns a point"),
    ("- {id: a, contains: x}\n- {id: a, contains: y}", "two criteria have the id `a`"),
    (f"checks: ['{A}']\nitems: ['{B}']", "several lists.*line 1.*line 2"),
    (f"goal: 0.85\ncriteria: ['{A}']", "line 1.*85%"),
    ("assert: [{type: similar, value: x}]", "`similar`"),
    ("assert: [{type: contains, value: 'file://x'}]", "loads no files"),
    ("metric: {command: x}", "`direction`"),
    ("metric: {command: x, direction: lower, repeat: 3}", "`repeats`"),
    ("metric: {command: x, direction: lower, timeout: 5}", "with a unit"),
    ("", "is empty"),
    ("".join(f"- Is {number} there?\n" for number in range(501)), "limit is 500"),
    ("criteria: " + "[" * 30 + "]" * 30, "nested"),
    ("criteria: " + "[" * 5000 + "]" * 5000, "nested"),
    (BOMB, "aliases"),
]


@pytest.mark.parametrize(("text", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_a_doubtful_file_is_refused_with_its_cause(text, message):
    with pytest.raises(UsageError, match=f"c.yaml.*{message}"):
        parse(text)


@pytest.mark.parametrize(("goal", "points"), [("85%", 6), ("50 %", 3), ("5/6", 5), ("2/3", 4), ("4", 4), ("all", 6)])
def test_a_goal_rounds_up(goal, points):
    assert parse(f"goal: {goal}\ncriteria: [{{keywords: [a, b, c, d, e, f]}}]").goal == points


@pytest.mark.parametrize(
    ("entry", "passing", "failing"),
    [
        ("keywords: [AI]", "Use ai.", "maintain"),
        ("keywords: [C++]", "c++!", "c"),
        ("keywords: [保持]", "顧客保持率", "顧客"),
        ("contains: café", "cafe\u0301", "Café"),
        ("not_contains: [a, b]", "c", "b"),
        ("regex: ^b$", "a\nb\n", "ab"),
        ("max_words: 3", "a  b\nc", "四个汉字"),
        ("{type: icontains-all, value: [a, b]}", "B A", "a"),
        ("{type: not-contains-any, value: 'a, b'}", "c", "b"),
        ("{type: equals, value: a}", "a\n", "ab"),
        ("{type: starts-with, value: a}", "ab", "ba"),
        ("{type: regex, value: ^b}", "b", "a\nb"),
        ("{type: not-is-json}", "NaN", "[1]"),
    ],
)
def test_measures(entry, passing, failing):
    [check] = parse(f"defaultTest:\n  assert:\n    - {entry}").criteria[0].checks
    assert failure_of(check, passing) is None
    assert failure_of(check, failing)


KEYS = "criteria assert goal metric pattern protect command direction id question type value regex keywords max_words hidden"
SCALARS = st.sampled_from(["", "lower", "Is it?", "3", "85%", "(", "contains", "is-json", "a\n- b", 2, None, True])
TREES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(KEYS.split()), inner))
PIECES = st.lists(st.sampled_from([*KEYS.split(), *"-:#[]{},'\"?&*!|>\t\n ", "- ", ": ", "\n  ", "1. ", "---\n", "a"]))


@given(TREES.map(json.dumps) | PIECES.map("".join) | st.text(), st.sampled_from(["c.yaml", "c.md"]))
def test_any_file_gives_a_checklist_or_a_usage_error(text, name):
    try:
        checklist = parse(text, name)
    except UsageError as error:
        assert name in str(error)
    else:
        assert checklist.metric or 1 <= checklist.goal <= len(checklist.scored)
