"""A report to paste into an issue, a pull request or a post-mortem."""

from ralph.views.escaping import markdown_block, markdown_table, markdown_text
from ralph.views.flags import Flag
from ralph.views.report.model import Report
from ralph.views.text import usage_text

_MOST_ITEMS = 20


def render(report: Report) -> str:
    run, lead = report.run, report.lead()
    figures = (f"{f.label}: {f.value}{f' ({f.note})' if f.note else ''}" for f in report.figures())
    parts = [
        f"# {markdown_text(run.info.loop)}: {markdown_text(report.title)}",
        f"**{lead.title}:** {markdown_text(lead.text)}" if lead else "",
        f"**{markdown_text(report.headline())}.** Status: {run.state}, {markdown_text(run.reason)}",
        " · ".join(figures).replace("$", "\\$"),
    ]
    if flags := report.flags():
        parts += ["## Needs review", *map(_flag, flags)]
    parts.append(report.markdown())
    if run.events:
        rows = [
            (e.round, e.verdict, e.score, e.summary, ", ".join(e.violations), usage_text(e.usage)) for e in run.events
        ]
        parts += ["## Rounds", markdown_table(("Round", "Verdict", "Score", "Summary", "Violations", "Usage"), rows)]
    parts += [
        "## Setup",
        "\n".join(f"- {markdown_text(label)}: {markdown_text(text)}" for label, text in report.setup()),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _flag(flag: Flag) -> str:
    items = [f"- {markdown_text(item)}" for item in flag.items[:_MOST_ITEMS]]
    if len(flag.items) > _MOST_ITEMS:
        items.append(f"- and {len(flag.items) - _MOST_ITEMS:,} more")
    parts = (
        f"**{markdown_text(flag.title)}.** {markdown_text(flag.text)}".rstrip(),
        "\n".join(items),
        flag.command and markdown_block(flag.command, "sh"),
    )
    return "\n\n".join(filter(None, parts))
