"""`ralph doctor`."""

from pathlib import Path

import click

from ralph.api.doctor import Finding, allow, examine
from ralph.cli.common import echo, echo_json, home_option, json_option
from ralph.system.redaction import redact
from ralph.system.text import one_line


@click.command()
@click.option("--call", is_flag=True, help="Also make one tiny real call to each agent.")
@click.option("--agent", metavar="SPEC", help="Check this agent instead of the configured one.")
@click.option("--judge", metavar="SPEC", help="Check this judge instead of the configured one.")
@click.option("--trust", metavar="PATH", help="Allow a config.yaml or a run folder that came with a repository.")
@home_option
@json_option
def doctor(call: bool, agent: str | None, judge: str | None, trust: str | None, home: str | None, as_json: bool) -> int:
    """Check your set-up: git, the config and each agent.

    Every problem comes with its fix. Exits 1 if there is one.

    \b
    Example:
      ralph doctor --agent ollama:qwen3 --call
    """

    if trust is not None:
        if call or agent or judge:
            raise click.UsageError("--trust checks no agent. Give it alone, and then run the check.")
        allowed = [f"It may {danger}." for danger in allow(Path(trust))]
        findings = iter([Finding("trust", True, one_line(" ".join([f"{trust}, until it changes.", *allowed])))])
    else:
        flags = {side: spec for side, spec in (("agent", agent), ("judge", judge)) if spec is not None}
        findings = examine(home, flags, call=call, say=lambda text: echo(one_line(redact(text)), err=True))
    found = []
    for finding in findings:
        found.append(finding)
        if not as_json:
            echo(f"{'ok  ' if finding.ok else 'FAIL'}  {finding.check}: {finding.detail}")
    healthy = all(finding.ok for finding in found)
    if as_json:
        echo_json({"ok": healthy, "checks": found})
    return 0 if healthy else 1
