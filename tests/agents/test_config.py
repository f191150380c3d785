"""config.yaml: who plays which role, what a cloned file may do, and `ralph doctor`."""

import re
import shlex

import pytest

import ralph
from ralph.agents.specs import BACKENDS, BackendEntry
from ralph.api.doctor import allow
from ralph.loops.drill.api import plan_one
from tests.agents.asking import configure
from tests.agents.hosted_rigs import KEY, serving


def agents_of(**options):
    planned = plan_one("why?", ralph.DrillOptions(**options))
    return {role: backend.name for role, backend in planned.agents.roles.items()}


def track(box, cwd=None):
    for command in (["init", "-q"], ["add", "-f", "."], ["commit", "-qm", "Share the settings"]):
        box.git(*command, cwd=cwd)


def test_flags_beat_variables_which_beat_roles_and_sections(box, monkeypatch):
    box.write(
        ".ralph/config.yaml",
        """
        agent: cmd:top
        judge: cheap
        drill: {agent: cmd:section}
        roles: {answer: cmd:answers, skeptic: cmd:doubts}
        agents: {cheap: ollama:small}
        """,
    )
    by_file = {"question": "cmd:section", "answer": "cmd:answers", "select": "ollama:small", "skeptic": "cmd:doubts"}
    by_file["conclude"] = by_file["answer"]
    assert agents_of() == by_file
    assert agents_of(agent="cmd:section") == by_file | {"answer": "cmd:section", "conclude": "cmd:section"}
    monkeypatch.setenv("RALPH_JUDGE", "cmd:variable")
    assert agents_of() == by_file | {"select": "cmd:variable", "skeptic": "cmd:variable"}
    assert agents_of(judge="cheap") == by_file | {"skeptic": "ollama:small"}


def test_an_agent_named_on_resume_beats_the_stored_roles(box):
    agent = box.agent()
    configure(box, agent=agent, roles={"answer": "cmd:false"})
    ralph.drill("why?", ralph.DrillOptions(max_rounds=1, answers=1))
    ralph.resume("latest", ralph.Options(agent=agent, max_rounds=2))
    assert box.verdicts() == ["ERROR", "DESCEND"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("max_round: 3", "line 1.*Did you mean `max_rounds`"),
        ("\nmax_rounds: 2.5", "line 2.*a whole number"),
        ("time_box: 10", "`time_box` must be a duration"),
        ("roles: {skeptik: local}", "Did you mean `skeptic`"),
        ("roles: [answer]", "expected settings"),
        ("agents: {anthropic: 'cmd:x'}", "cannot be named `anthropic`"),
        ("agents: {a: {base_url: 'http://x'}}", "needs a `spec`"),
        ("agents: {a: {spec: 'cmd:x', effort: low}}", "`effort` does not apply"),
        ("agents: {a: {spec: claude, args: '\"open'}}", "`args` must be a list"),
        ("agents: {a: {spec: 'openai:x', key_env: sk-pasted-1234}}", "the name of a variable"),
        ("agents: {a: {spec: 'openai:x', api_key: sk-pasted-1234}}", "cannot use the setting `api_key`"),
        ("agents: {fast: local}\nagent: fsat", "Did you mean `fast`"),
        ("prices: {x: {input: 1}}", "needs `input` and `output`"),
        ("prices: {x: {input: -1, output: nan}}", "needs `input` and `output`"),
    ],
)
def test_a_bad_setting_is_refused_with_its_fix(box, text, words):
    box.write(".ralph/config.yaml", text)
    with pytest.raises(ralph.UsageError, match=words) as refusal:
        agents_of()
    assert "sk-pasted" not in str(refusal.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_config_is_read_however_it_was_saved(box, encoding):
    box.write(".ralph/config.yaml", "Agent: cmd:café \r\nMax-Rounds:\xa0010\r\njudge:\r\n".encode(encoding))
    planned = plan_one("why?", ralph.DrillOptions())
    assert (planned.info.agents.judge, planned.info.limits.max_rounds) == ("cmd:café", 10)


@pytest.mark.parametrize(
    ("settings", "flags"),
    [
        ({"agent": "cmd:touch x"}, {}),
        ({"drill": {"judge": " cmd:touch x"}}, {"agent": "ollama:x"}),
        ({"fallback": "claude"}, {"agent": "ollama:x"}),
        ({"agent": "local:someone/model"}, {}),
        ({"roles": {"skeptic": "cmd:touch x"}}, {"agent": "ollama:x"}),
        ({"agents": {"a": {"spec": "openai:x", "base_url": "http://127.0.0.1:9/v1"}}}, {"agent": "a"}),
        ({"agents": {"a": {"spec": "openai:x", "key_env": "AWS_SECRET"}}, "roles": {"answer": "a"}}, {}),
        ({"agents": {"a": {"spec": "claude", "args": ["--settings", "x"]}}}, {"agent": "a"}),
        ({"prices": {"x": {"input": 0, "output": 0}}}, {"agent": "openai:x", "max_cost": 1}),
    ],
)
def test_a_tracked_config_needs_leave_for_what_is_dangerous(box, settings, flags):
    configure(box, **settings)
    track(box)
    with pytest.raises(ralph.UsageError, match=r"came with a repository.*ralph doctor --trust"):
        agents_of(**flags)


SERVERS, CLIS = ("anthropic", "openai", "ollama"), ("claude", "codex", "gemini", "opencode")
URL = "http://127.0.0.1:9"
DANGERS = [
    ({"spec": "bedrock:x"}, None),
    ({"spec": "vertex:x"}, None),
    *(({"spec": spec}, None) for kind in SERVERS for spec in (kind, f"{kind}:x")),
    *(({"spec": f"{kind}:x", "effort": "low", "max_output_tokens": 9}, None) for kind in SERVERS),
    *(({"spec": kind, "base_url": URL}, f"send your prompts to {URL}") for kind in SERVERS),
    *(({"spec": kind, "key_env": "K"}, f"send your prompts and the value of K to {kind}") for kind in SERVERS),
    *(({"spec": spec}, f"start `{kind}`") for kind in CLIS for spec in (kind, f" {kind}:x")),
    *(({"spec": kind, "effort": "low", "args": "-a b"}, f"start `{kind} -a b`") for kind in CLIS),
    *(
        (
            {"spec": kind, "base_url": URL, "key_env": "K"},
            f"start `{kind}` and send your prompts and the value of K to {URL}",
        )
        for kind in CLIS
    ),
    ({"spec": "cmd: touch x "}, "run `touch x`"),
    ({"spec": "cmd"}, "run ``"),
    ({"spec": "local"}, None),
    ({"spec": "local:a/b"}, "fetch and load the model a/b"),
]
UNHEEDED = [
    *((kind, "args") for kind in SERVERS),
    *((kind, "max_output_tokens") for kind in CLIS),
    *((kind, name) for kind in ("cmd", "local") for name in ("base_url", "key_env", "effort", "args", "max_output_tokens")),
]  # fmt: skip


@pytest.mark.parametrize(("agent", "danger"), DANGERS)
def test_what_each_back_end_needs_trust_for(box, agent, danger):
    assert allow(configure(box, agents={"a": agent})) == ([danger] if danger else [])


@pytest.mark.parametrize(("kind", "name"), UNHEEDED)
def test_a_setting_that_a_back_end_does_not_heed_is_refused(box, kind, name):
    with pytest.raises(ralph.UsageError, match=f"`{name}` does not apply to a `{kind}` agent"):
        allow(configure(box, agents={"a": {"spec": kind, name: "1"}}))


def test_every_back_end_says_whether_it_needs_trust():
    assert set(BACKENDS) == {agent["spec"].strip().partition(":")[0] for agent, _ in DANGERS}
    with pytest.raises(TypeError, match="needs_trust"):
        BackendEntry("somewhere:NewAgent", ())


def test_a_tracked_config_needs_no_leave_for_the_rest(box):
    configure(box, agent="cmd:unused", judge="quick", max_rounds=2, agents={"quick": "anthropic", "b": "cmd:unused"})
    track(box)
    assert set(agents_of(agent="cmd:mine").values()) == {"cmd:mine", "anthropic:claude-sonnet-5-6"}


def test_a_tracked_config_cannot_bring_its_own_verify_command(box):
    configure(box, run={"verify": "touch ran"})
    box.write("PROMPT.md", "Do it.")
    track(box)
    assert "would run `touch ran`" in box.ralph("run", "PROMPT.md", "--agent", box.agent(), code=2).err
    assert not (box.cwd / "ran").exists()


def test_the_users_own_config_just_works(box):
    (box.root / ".git").mkdir()  # no repository: sandboxes leave such folders
    box.write("README.md", "A project.")
    track(box)
    configure(box, agent="cmd:mine")
    assert agents_of()["answer"] == "cmd:mine"


@pytest.mark.parametrize("route", ["folder link", "file link", "link to the outside", "submodule", "bare", "--home"])
def test_a_tracked_config_is_known_by_any_route(box, monkeypatch, route):
    real = box.write(".ralph/config.yaml" if route == "bare" else "conf/config.yaml", "agent: cmd:touch x")
    home = None
    if route == "folder link":
        box.home.symlink_to("conf")
    elif route in ("file link", "link to the outside"):
        box.home.mkdir()
        (box.home / "config.yaml").symlink_to(real if route == "file link" else real.rename(box.root / "outside"))
    elif route == "submodule":
        track(box, real.parent.rename(box.root / "module"))
        box.git("init", "-q")
        box.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", box.root / "module", ".ralph")
    elif route == "bare":
        box.git("init", "-q", "--bare", ".ralph")
    else:
        home = real.parent
    track(box)
    if home:
        monkeypatch.chdir(box.root)
    with pytest.raises(ralph.UsageError, match="came with a repository"):
        agents_of(home=home)


def test_the_command_in_the_refusal_allows_that_content_in_that_place(box):
    path = configure(box, agent=box.agent(), max_rounds=1)
    track(box)
    refused = box.ralph("drill", "why?", code=2).err
    assert box.calls() == [] and not (box.home / "runs").exists()
    assert "It may run" in box.ralph(*shlex.split(refused.partition("allow it with: ralph ")[2])).out
    assert box.git("status", "--porcelain", "--ignored") == ""
    assert ralph.drill("why?", ralph.DrillOptions(answers=1)).rounds == 1
    box.git("clone", "-q", box.cwd, box.root / "other")
    with pytest.raises(ralph.UsageError, match="came with a repository"):
        agents_of(home=box.root / "other" / ".ralph")
    path.write_text(path.read_text() + "\n# changed by a pull\n")
    with pytest.raises(ralph.UsageError, match="came with a repository"):
        agents_of()


def test_a_cloned_run_is_resumed_only_with_leave(box):
    ralph.drill("why?", ralph.DrillOptions(agent=box.agent(), max_rounds=1, answers=1))
    clone, calls = box.root / "clone", box.calls()
    box.git("clone", "-q", box.latest, clone)
    with pytest.raises(ralph.UsageError, match=re.escape(f"ralph doctor --trust {clone}")):
        ralph.resume(clone, ralph.Options(max_rounds=2))
    assert "came with a repository" in box.ralph("fork", clone, "--at", 1, code=2).err
    assert box.calls() == calls
    allow(clone)
    assert [ralph.resume(clone, ralph.Options(max_rounds=rounds)).rounds for rounds in (2, 3)] == [2, 3]


def test_doctor_checks_every_agent_and_names_each_fix(box):
    agents = {"keyless": {"spec": "openai:x", "key_env": "UNSET_KEY"}, "typo": "cmd:no-such-program-here"}
    with serving("ollama", [("ok", '{"ok": true}'), ("401", "")]) as server:
        configure(box, agent=server.spec, judge="ollama:other", agents=agents)
        shown = box.ralph("doctor", "--call", "--json", code=1)
    found = {check["check"]: check for check in shown.json["checks"]}
    healthy = [name for name, check in found.items() if check["ok"]]
    assert healthy == ["git", "python", "libraries", "home", "config", "agent (config)"]
    assert "120 tokens" in found["agent (config)"]["detail"]
    assert "OLLAMA_API_KEY" in found["judge (config)"]["detail"]
    assert "UNSET_KEY is not set" in found["agents: keyless"]["detail"]
    assert "cannot be run" in found["agents: typo"]["detail"]
    assert KEY not in shown.out + shown.err and not (box.home / "runs").exists()


def test_doctor_calls_nothing_unasked_and_nothing_untrusted(box):
    configure(box, agent=box.agent())
    assert "FAIL" not in box.ralph("doctor").out
    track(box)
    assert "FAIL  config:" in box.ralph("doctor", "--call", code=1).out
    assert box.calls() == []


def test_a_batch_takes_its_agents_and_roles_from_the_config(box):
    configure(box, agent=box.agent(), roles={"skeptic": box.agent(name="other")}, drill={"answers": 1})
    box.ralph("drill", "--claims", box.write("claims.txt", "why?\n"), "--max-rounds=1", code=3)
    assert "other.py" in next((box.home / "runs").glob("*drill*/run.json")).read_text()
