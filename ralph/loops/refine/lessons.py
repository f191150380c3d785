"""What a writer should learn from its faults. Each lesson is for runs with the same checklist only."""

from ralph.loops.refine.criteria.model import Checklist, Criterion
from ralph.protocol import Violation

LESSONS = {
    "invalid-reply": "Reply with one JSON object: `description`, and exactly one of `edits` and `text`.",
    "cut-off": "Long replies get cut off. Prefer a few small edits to sending the whole text.",
    "edit-does-not-apply": "Copy each `old` from the text letter for letter, with enough around it to occur only once.",
    "empty-text": "Never send an empty text.",
    "left-section": "Keep the section's heading as it is, and add no heading of its level or above.",
    "stray-output": "Send only what belongs in the file: no reasoning, control characters or redaction marks.",
    "placeholder": "Write every part out. A note such as 'rest unchanged' would replace the content that it names.",
    "does-not-parse": "Keep the file valid in its format: close each bracket, quote and fence, and keep front matter.",
    "cannot-be-saved": "Use only characters that the file's encoding has, and do not inflate the file.",
    "broke-required": "Before you reply, check that each required criterion still passes after your change.",
    "shrunk": "Do not cut the text to under half of its length. Improve what is there.",
    "lost-variable": "Keep every template variable, spelt exactly as it is: a program fills it in.",
    "gutted": "In a rewrite, keep the headings, links, code, figures and names that you are given.",
    "new-facts": "Add no figure, date or link that is not in the text or the sources.",
    "no-reading": "The metric's command must still run to its end, in time, and print its figure.",
    "unit-changed": "Keep the figure that the metric's command prints in a unit of the same kind.",
    "changed-protected": "Do not make the file write to the files that score it.",
    "slow-pattern": "Avoid very long runs of repeated characters: they make a check time out.",
}


def for_crash(checklist: Checklist, fault: str) -> Violation:
    return _scoped(checklist, fault, LESSONS[fault])


def for_loss(checklist: Checklist, criterion: Criterion) -> Violation:
    lesson = f"Changes keep losing this criterion, so check that yours does not: {criterion.wording}"
    return _scoped(checklist, f"lost-{criterion.id[:40]}", lesson)


def _scoped(checklist: Checklist, key: str, lesson: str) -> Violation:
    return Violation(f"{key}-{checklist.fingerprint}", lesson, checklist.fingerprint)
