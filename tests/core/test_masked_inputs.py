"""Secrets in `--context` and `--source` reach no prompt and no run folder. Every secret here is invented."""

import pytest

from ralph.search import masking
from ralph.system.secrets import mask
from tests.core.test_secrets import BODY, EVIDENCE, KEY, RANDOM
from tests.drill.players import Player, citing, nodes
from tests.refine import helpers

LOG = "checkouts: cannot reach postgres://app:HIDDEN-one@db/orders\nAuthorization: Bearer HIDDEN0123456789\n"
DRILL = ("drill", "why do checkouts fail?", "--answers", 1, "--context")
REFINE = ("refine", "note.md", "--criteria", "criteria.yaml", "--source")


@pytest.fixture
def facts(box):
    box.write("note.md", helpers.DRAFT), box.write("criteria.yaml", helpers.WORDS)
    box.write("facts/app.log", LOG.replace("\n", "\r\n").encode("utf-16"))
    box.write("facts/tls.yaml", f"checkouts: tls\nkey: |\n{KEY}")
    box.write(
        "facts/prod.env", "POOL_SIZE=40\nREGION=eu-central-1\nCHECKOUT=HIDDEN0123456789\nDB_PASSWORD=HIDDEN-two\n"
    )
    box.write("facts/deploy", KEY)


def sent_and_stored(box):
    stored = [path.read_text() for path in box.latest.rglob("*") if path.is_file() and ".git" not in path.parts]
    return "".join([*(call["prompt"] for call in box.calls()), *stored, box.git("log", "-p", cwd=box.latest)])


@pytest.mark.parametrize("command", [DRILL, REFINE], ids=["drill", "refine"])
def test_key_files_are_skipped_and_secrets_masked_and_even_a_quiet_run_says_so(box, facts, command):
    result = box.ralph(*command, "facts", "--agent", box.agent(), "--max-rounds", 1, "-q", code=3)
    assert (
        f"warning: In {command[-1]}, ralph masked 3 secrets in facts/app.log, facts/tls.yaml, "
        "and skipped 2 key files: facts/deploy, facts/prod.env."
    ) in result.err
    assert "postgres://app:[redacted:password]@db/orders" in box.calls()[0]["prompt"]
    assert not [secret for secret in ("HIDDEN", "POOL_SIZE", *BODY) if secret in sent_and_stored(box)]


@pytest.mark.parametrize("command", [DRILL, REFINE], ids=["drill", "refine"])
def test_a_named_file_is_taken_masked_unless_it_is_only_a_key(box, facts, command):
    options = ("--agent", box.agent(), "--max-rounds", 1)
    assert "never sent" in box.ralph(*command, "facts/deploy", *options, code=2).err
    result = box.ralph(*command, "facts/deploy", command[-1], "facts/prod.env", *options, code=3)
    assert "masked 2 secrets in facts/prod.env, and skipped 1 key file: facts/deploy." in result.err
    assert "POOL_SIZE=40\nREGION=eu-central-1\nCHECKOUT=[redacted:secret]\n" in box.calls()[0]["prompt"]
    assert "HIDDEN" not in sent_and_stored(box)


def test_a_quote_of_a_masked_line_is_found_on_its_line_and_the_secret_cannot_be_guessed(box):
    box.write("app.log", f"loading\n{KEY}{LOG}")
    player = Player(answer=citing("app.log", "reach postgres://app:[redacted:password]@db"))
    assert nodes(player.drill(context=["app.log"]))[1]["evidence"][0]["line"] == len(BODY) + 4
    assert len(nodes(Player(answer=citing("app.log", "app:HIDDEN-one@db")).drill(context=["app.log"]))) == 1


def test_sources_are_masked_in_each_round_and_no_mark_gets_into_the_draft(box):
    box.write("facts.md", "Nothing yet.\n"), box.write("more.md", "Nothing yet.\n")

    def edit_the_sources(request):
        box.write("facts.md", LOG), box.write("more.md", f"ghp_{RANDOM}\n")
        return helpers.add("alpha")

    draft = f"{helpers.DRAFT}Log in with password=my-own-example.\n"
    agent = helpers.writer(edit_the_sources, helpers.add("beta postgres://app:[redacted:password]@db"))
    helpers.refine(box, helpers.WORDS, agent, draft, sources=["facts.md", "more.md"])
    prompt = agent.prompts(round=2)[0]
    assert "app:[redacted:password]@db" in prompt and "password=my-own-example" in prompt
    assert "HIDDEN" not in prompt and RANDOM not in prompt
    assert box.verdicts() == ["KEEP", "CRASH"] and helpers.read(box) == draft.replace("Note\n", "Note\nalpha\n")


@pytest.mark.parametrize("size", [7, 61, 997])
def test_blocks_and_windows_may_end_inside_a_secret(monkeypatch, size):
    monkeypatch.setattr(masking, "_WINDOW", 2003)
    monkeypatch.setattr(masking, "LONGEST_KEY", len(KEY) + 10)
    text = "".join(f"{line}\n{LOG}{KEY}- name: API_KEY\n  value: {RANDOM}\n" for line in EVIDENCE)
    masker = masking.Masker()
    blocks = (text[start : start + size] for start in range(0, len(text), size))
    assert ("".join(masker.masked("a", blocks, is_key_file=False)), masker.counts["a"]) == mask(text)
    assert masker.counts["a"] == 4 * len(EVIDENCE)
