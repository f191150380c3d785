"""`ralph report`: a run as one HTML page, as Markdown, as a Mermaid diagram or as a table."""

import importlib

from ralph import registry
from ralph.errors import RalphError
from ralph.store.folder import RunFolder
from ralph.system.redaction import redact
from ralph.views.report.model import Report
from ralph.views.report.run_facts import RunFacts


def render(folder: RunFolder, kind: str) -> str:
    """Each format is a module with a `render(report)`."""
    text: str = importlib.import_module(f"ralph.views.report.as_{kind}").render(report_of(folder))
    return redact(text)


def report_of(folder: RunFolder) -> Report:
    """The rounds are told even if the loop's state cannot be read."""
    run = RunFacts.read(folder)
    if run.info.loop not in registry.LOOPS or not run.events:
        return Report(run)
    try:
        report: Report = registry.module(run.info.loop, "views.report").report(run)
    except RalphError as error:
        return Report(run, unreadable=str(error))
    return report
