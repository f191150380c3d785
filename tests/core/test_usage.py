"""Bad input: one clear message, exit 2, and no run."""

import sys

import pytest

import ralph


def refused(box, *args, **how):
    result = box.ralph(*args, code=2, **how)
    assert (result.out, len(result.err.splitlines())) == ("", 1), result.err
    assert not (box.home / "runs").exists()
    assert not box.calls()
    return result.err


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ([" \t"], "The claim is empty"),
        (["x" * 20_001], "20,000 characters"),
        (["why?", "--max-round", "3"], "--max-rounds"),
        (["why?", "--max-rounds", "0"], "at least 1"),
        (["why?", "--time-box", "10"], "with a unit"),
        (["why?", "--answers", "33"], "from 1 to 32"),
        (["why?", "--max-cost", "nan"], "above zero"),
        (["why?", "--max-tokens", "5"], "--max-tokens"),
        (["why?", "--agent", "antropic"], "Did you mean `anthropic`?"),
        (["why?", "--judge", "local:missing.gguf"], "missing.gguf"),
    ],
)
def test_bad_arguments(box, args, cause):
    assert cause in refused(box, "drill", *args, env={"RALPH_AGENT": box.agent()})


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("config.yaml", "max_rounds: 3\n\ttime_box: 1m", "config.yaml, line 2"),
        ("config.yaml", "drill:\n  max_round: 3", "Did you mean `max_rounds`?"),
        ("prompts/drill/skeptic.md", "Doubt it.\n{% if %}", "skeptic.md, line 2"),
        ("prompts/drill/select.md", "Pick.\n\n{{ optoins }}", "select.md, line 3"),
        ("prompts/drill/answer.md", "{{ claim.__class__.__mro__ }}", "answer.md, line 1"),
    ],
)
def test_broken_files(box, name, content, cause):
    box.write(f".ralph/{name}", content)
    assert cause in refused(box, "drill", "why?", "--agent", box.agent())


def test_missing_git(box):
    assert "Install git" in refused(box, "drill", "why?", "--agent", box.agent(), env={"PATH": str(box.temp)})


def test_no_model_and_no_network_names_the_way_out(box):
    result = box.ralph("drill", "why?", code=2)
    assert "chose `local`" in result.err
    assert "--agent local:FILE.gguf" in result.err
    assert not box.home.exists()


def test_dry_run_calls_and_writes_nothing_and_flags_beat_variables_beat_the_file(box):
    box.write(
        ".ralph/config.yaml", "agent: cmd:from-file\njudge: cmd:from-file\nmax_rounds: 5\ndrill: {time_box: 2m}\n"
    )
    env = {"RALPH_AGENT": "cmd:from-variable", "RALPH_JUDGE": "cmd:from-variable"}
    claim = "¿por qué {{ 7 * 7 }}?"
    plan = box.ralph(
        "drill", "-", "--dry-run", "--json", "--judge", "cmd:flag", stdin=claim.encode("utf-16"), env=env
    ).json
    assert (plan["agents"]["answer"], plan["agents"]["select"]) == ("cmd:from-variable", "cmd:flag")
    assert (plan["limits"]["max_rounds"], plan["limits"]["time_box"]) == (5, 120)
    assert claim in plan["prompt"]
    assert [path.name for path in box.home.iterdir()] == ["config.yaml"]


def test_runs_kept_in_the_current_folder_are_pointed_out(box):
    assert "Try: ralph drill" in box.ralph("status").out
    box.ralph("drill", "why?", "--agent", box.agent(), "--max-rounds", 1, "--home", ".", code=3)
    assert "add: --home ." in box.ralph("status").out
    assert "add: --home ." in box.ralph("log", code=2).err


def test_without_ray_the_advice_installs_from_the_clone(box, monkeypatch):
    """The distribution is not published, so its name would find nothing, or a stranger's package."""
    monkeypatch.setitem(sys.modules, "ray", None)
    draft, criteria = box.write("a.md", "Text."), box.write("c.yaml", "criteria: [{command: 'true'}]")
    with pytest.raises(ralph.UsageError, match=r"In a clone of ralph, run: pip install '\.\[ray\]'"):
        ralph.refine(draft, criteria, ralph.RefineOptions(agent=box.agent(), ray="auto"))
