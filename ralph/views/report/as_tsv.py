"""A row for each round. The first columns are those of autoresearch's `results.tsv`, as far as they apply."""

import csv
import io

from ralph.protocol import Usage
from ralph.views.escaping import sheet_cell
from ralph.views.report.model import Report

_MORE = ("round", "verdict", "violations", "seconds", "calls", "input_tokens", "output_tokens", "cost_usd")


def render(report: Report) -> str:
    table = io.StringIO()
    writer = csv.writer(table, "excel-tab", lineterminator="\n")
    writer.writerow(map(sheet_cell, ("commit", report.score_name, "status", "description", *_MORE)))
    before = 0.0
    for event in report.run.events:
        usage, seconds, before = event.usage or Usage(), round(max(event.elapsed - before, 0), 3), event.elapsed
        first = (report.commit(event), report.score(event), report.status(event), event.summary)
        more = (event.round, event.verdict, " ".join(event.violations), seconds, event.calls)
        writer.writerow(map(sheet_cell, (*first, *more, usage.input_tokens, usage.output_tokens, usage.cost_usd)))
    return table.getvalue()
