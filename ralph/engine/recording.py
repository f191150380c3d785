"""A finished round becomes one commit."""

from collections.abc import Iterable, Mapping, Sequence

import msgspec

from ralph.engine.live_context import LiveContext
from ralph.errors import RalphError
from ralph.lessons.files import lesson_key
from ralph.protocol import Round, Usage, Violation
from ralph.store import records
from ralph.store.checkpoints import Checkpoints, commit_message
from ralph.store.records import Event, RoundRecord, add_usage, dump, now
from ralph.system.redaction import redact, redact_bytes
from ralph.system.text import one_line

_RESERVED = records.OWN_FILES | {"", ".", "..", ".git", "rounds", "endings"}


def describe(played: Round, rules_version: int) -> RoundRecord:
    """A round as it is stored. A rule counts once per round, however often it was broken."""
    violations = {lesson_key(redact(v.key)): v for v in reversed(played.violations)}
    return RoundRecord(
        verdict=one_line(played.verdict, 40),
        score=played.score and one_line(played.score, 60),
        summary=one_line(redact(played.summary), 300),
        violations=[Violation(key, one_line(redact(v.lesson), 600), v.scope) for key, v in sorted(violations.items())],
        details=played.details,
        rules_version=rules_version,
    )


def state_files(checkpoints: Checkpoints, files: Mapping[str, str | bytes]) -> dict[str, bytes | None]:
    """What to commit at the top of the run folder. The first commit also holds the settings."""
    stored: dict[str, bytes | None] = {}
    for name, content in files.items():
        if name.lower() in _RESERVED or "/" in name or "\0" in name:
            raise RalphError(f"A loop cannot write the state file {name!r}. Use a plain name of its own.")
        stored[name] = redact_bytes(content)
    if records.RUN not in checkpoints.files:
        # Without the attributes, a clone made with autocrlf would alter the recorded replies.
        stored |= {records.RUN: dump(checkpoints.folder.info), records.ATTRIBUTES: b"* -text\n"}
    return stored


def round_message(
    run: str,
    number: int,
    verdict: str,
    score: str | None,
    summary: str,
    agents: Iterable[str],
    usage: Usage,
    note: str = "",
    caveats: Sequence[str] = (),
) -> str:
    """A round's commit message, in the run's repository and in the user's project alike."""
    trailers = {
        "Run": run,
        "Round": number,
        "Verdict": verdict,
        "Score": score,
        "Agent": ", ".join(sorted(agents)) or None,
        "Tokens": f"{usage.input_tokens or 0} in, {usage.output_tokens or 0} out" if usage.tokens else None,
        "Cost-USD": None if usage.cost_usd is None else f"{usage.cost_usd:.6f}",
        "Note": note or None,
        **{f"Caveat{f'-{index}' if index > 1 else ''}": text for index, text in enumerate(caveats, 1)},
    }
    return commit_message(" ".join(filter(None, (f"round {number}:", verdict, score, summary))), trailers)


def record_round(
    checkpoints: Checkpoints, ctx: LiveContext, played: Round, rules_version: int, elapsed: float, *, is_paid_for: bool
) -> Event:
    record, journal = describe(played, rules_version), ctx.journal
    journal.save(records.ROUND, dump(record))
    usage = add_usage(journal.usages)
    event = Event(
        round=ctx.round,
        verdict=record.verdict,
        score=record.score,
        summary=record.summary,
        violations=[violation.key for violation in record.violations],
        calls=len(journal.usages),
        usage=usage if usage.tokens or usage.cost_usd is not None else None,
        called_earlier=is_paid_for,
        at=now(),
        elapsed=round(elapsed, 3),
        ending=played.ending
        and msgspec.structs.replace(played.ending, reason=one_line(redact(played.ending.reason), 2000)),
    )
    message = round_message(
        ctx.run, ctx.round, event.verdict, event.score, event.summary, ctx.agents, usage, ctx.prompter.note
    )
    files = state_files(checkpoints, played.files)
    files[records.EVENTS] = checkpoints.files.get(records.EVENTS, b"") + msgspec.json.encode(event) + b"\n"
    checkpoints.commit(message, files, {journal.folder: journal.blobs})
    return event
