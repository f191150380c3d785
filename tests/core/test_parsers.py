"""The pure parsers: replies, durations, encodings and bounded output."""

import json
from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph import Ask, Failure, RalphError, Reply
from ralph.agents.replies import read_reply
from ralph.system.capture import Capture
from ralph.system.durations import format_duration, parse_duration
from ralph.system.redaction import guard
from ralph.system.text import decode
from ralph.system.yaml_nodes import compose


@dataclass
class Grade:
    passed: bool
    reason: str | None = None


def read(text):
    return read_reply(Reply(text), Ask("grade", Grade))


WRAPPERS = [
    "{}",
    "```json\n{}\n```",
    "```json\n{}```",
    "```json {} ```",
    "Here it is: {} Hope that helps {{smile}}.",
    '<think>Maybe {{"passed": true, "reason": "draft"}}? ```</think>\n{}',
    'Perhaps {{"passed": true, "reason": "draft"}}.</think>{}',
    '\ufeff{{"type": "object"}}\n{}',
]


@given(
    st.booleans(),
    st.text() | st.sampled_from(["<think>", "</think>", "\n```\n", '{"passed": true}', "}"]),
    st.sampled_from(WRAPPERS),
)
def test_json_is_found_in_any_wrapping(passed, reason, wrapper):
    assert read(wrapper.format(json.dumps({"passed": passed, "reason": reason}))) == Grade(passed, reason)


@given(st.sampled_from(["{}", "```json\n{}\n```", "<think>{0}</think>{0}"]), st.data())
def test_no_part_of_a_reply_is_an_answer(wrapper, data):
    whole = wrapper.format('{"reason": "a } b", "inner": {"passed": true}, "passed": true}')
    assert isinstance(read(whole[: data.draw(st.integers(0, len(whole) - 1))]), Failure)


@pytest.mark.parametrize(
    "text",
    [
        '{"passed": true} or rather {"passed": false}',
        '{"passed": false, "passed": true}',
        '{"passed": "yes"}',
        '{"passed": null}',
        '{"bad": nope, "inner": {"passed": true}}',
        '{"passed": true, "x": ' + "[" * 100_000 + "]" * 100_000 + "}",
    ],
    ids=range(6),
)
def test_doubtful_replies_are_invalid(text):
    assert read(text).kind == "invalid"


@given(
    st.lists(
        st.sampled_from(['{"', "}", '"passed"', ":", "true", '"', "\\", "<think>", "</think>", "```", "\n", ","])
        | st.text(max_size=3)
    )
)
def test_any_reply_gives_a_value_or_a_failure(parts):
    assert isinstance(read("".join(parts)), Grade | Failure)


@pytest.mark.parametrize(("text", "seconds"), [("90s", 90), ("1h30m", 5400), (" 1.5 Hours ", 5400), ("250ms", 0.25)])
def test_durations(text, seconds):
    assert parse_duration(text, "x") == seconds


@given(st.integers(1, 3599))
def test_durations_read_back(seconds):
    assert parse_duration(format_duration(seconds), "x") == seconds


@given(st.text("0123456789.smhd -e²", max_size=8))
def test_any_duration_is_positive_or_refused(text):
    try:
        assert 0 < parse_duration(text, "--time-box") < float("inf")
    except RalphError as error:
        assert "--time-box" in str(error)


@given(
    st.lists(st.sampled_from(["a", " ", "café", "5 €", "\r", "\n"]), min_size=1).map("".join),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]),
)
def test_text_is_read_and_can_be_written_back(text, encoding):
    found = decode(data := text.encode(encoding), "file")
    assert (found.text, found.bom + found.text.encode(found.encoding)) == (text, data)


@pytest.mark.parametrize(
    "text",
    [
        "a: &a [x, x, x, x, x, x, x, x, x]\n"
        + "".join(f"{b}: &{b} [{f'*{a}, ' * 9}]\n" for a, b in zip("abcdefgh", "bcdefghi", strict=True)),
        "&a [*a]",
        "[" * 100_000,
    ],
    ids=["aliases", "cycle", "nesting"],
)
def test_runaway_yaml_is_refused(text):
    with pytest.raises(RalphError, match=r"file, line \d"):
        compose(text, "file")


@pytest.mark.parametrize("size", [900_000, 1_010_000, 3_000_000])
def test_a_cut_in_captured_output_leaves_no_part_of_a_key(monkeypatch, size):
    monkeypatch.setenv("A_TOKEN", key := "Q" * 30 + "7")
    guard()
    capture, data = Capture(), (key.encode() + b" " * 20) * (size // 51)
    for start in range(0, len(data), 65_536):
        capture.feed(data[start : start + 65_536])
    assert "Q" not in capture.text()
    assert 100_000 < len(capture.text()) <= 1_000_000


@pytest.mark.parametrize(("text", "encoding"), [("Почему так?", "cp1251"), ("为什么这样", "gbk")])
def test_another_scripts_code_page_is_refused_rather_than_misread(text, encoding):
    with pytest.raises(RalphError, match="Save it as UTF-8"):
        decode(text.encode(encoding), "file")


@given(st.text(st.characters(exclude_characters="\0\ufeff", codec="utf-8")))
def test_valid_utf_8_is_always_read_as_utf_8(text):
    assert decode(text.encode(), "file").text == text


@pytest.mark.parametrize(
    "text",
    [
        "£5",
        "BMW Präsentation",  # begins like a bitmap
        "\x1b[31mcafé\x1b[0m",
        "Il file non è di cache.",
        "„Viel Spaß“ in Köln",  # `ß“` is valid UTF-8
        "„Spaß“",
        "«\xa0été\xa0»",
        "A plain line.\n" * 100_000 + "café",
    ],
    ids=range(8),
)
def test_western_text_is_read_as_windows_1252(text):
    assert decode(text.encode("cp1252"), "file").text == text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize(
    ("mark", "text"), [("\ufeff", ""), ("\ufeff", "上下"), ("", "Plain words"), ("", "Почему так? Вот.")]
)
def test_wide_text_keeps_its_mark_and_byte_order(encoding, mark, text):
    found = decode(data := (mark + text).encode(encoding), "file")
    assert (found.text, found.data) == (text, data)


@pytest.mark.parametrize("text", ["Café ", "Почему так? ", "\ufeff"])
def test_a_stray_byte_spoils_nothing_else(text):
    found = decode(data := text.encode() + b"it\x92s", "file")
    assert (found.text, found.data) == (text.lstrip("\ufeff") + "it’s", data)


@given(st.binary(max_size=40))
def test_any_bytes_are_refused_or_can_be_written_back(data):
    try:
        assert decode(data, "file").data == data
    except RalphError as error:
        assert "binary file" in str(error) or "Save it as UTF-8" in str(error)


@pytest.mark.parametrize("text", ["- [ ] Open the\0 café", "- [ ] Open the\0 café\n"])
def test_a_zero_byte_does_not_make_utf_8_into_utf_16(text):
    with pytest.raises(RalphError, match="binary"):
        decode(text.encode(), "file")
