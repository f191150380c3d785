"""A flowchart. Ids are made here, so no text from the run reaches Mermaid outside a label."""

import textwrap

from ralph.views.escaping import mermaid_label
from ralph.views.report.model import Report

# Outlines alone, so that the chart suits light and dark pages.
_STROKES = {"good": "#2f9e63", "step": "#4b83d6", "warn": "#c98a1b", "bad": "#d6544b"}


def render(report: Report) -> str:
    boxes, lines = report.boxes(), []
    if lead := report.lead():
        lines.append(f"lead[{mermaid_label(lead.title, *textwrap.wrap(lead.text, 80))}]")
    for index, box in enumerate(boxes):
        lines.append(f"n{index}[{mermaid_label(*box.lines)}]")
        if box.after is not None:
            lines.append(f"n{box.after} --> n{index}")
    for tone, colour in _STROKES.items():
        if members := ",".join(f"n{index}" for index, box in enumerate(boxes) if box.tone == tone):
            lines += [f"classDef {tone} stroke:{colour},stroke-width:2px", f"class {members} {tone}"]
    return "\n    ".join(["flowchart TD", *lines]) + "\n"
