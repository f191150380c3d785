"""A refine's result as text, and the warnings that its report shows too."""

import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ralph.loops.refine.api import goal_text
from ralph.loops.refine.content.extract import is_prose
from ralph.loops.refine.criteria.model import Checklist, Criterion
from ralph.loops.refine.criteria.readings import GUESSED, GUESSED_ADVICE
from ralph.loops.refine.scoring import scores
from ralph.loops.refine.scoring.decision import meets_goal
from ralph.loops.refine.scoring.pairs import Pairs
from ralph.loops.refine.scoring.scores import Scorecard
from ralph.loops.refine.settings import RefineSettings
from ralph.loops.refine.state import (
    State,
    final_card,
    held_out_figures,
    held_out_readings,
    in_turns,
    removed_labels,
    start_card,
)
from ralph.loops.refine.writing.needs import questions
from ralph.state_file import STATE, load_state
from ralph.store.folder import RunFolder
from ralph.store.records import Outcome
from ralph.system.text import count, one_line
from ralph.views.flags import Flag, flag_lines
from ralph.views.report.run_facts import rounds_text
from ralph.views.round import diff
from ralph.views.summary import Summary
from ralph.views.text import command_for, shell_path, short_path, table
from ralph.workspace.onefile.draft import Draft

SUBJECT = "FILE"
REMOVED = "The kept changes removed or reworded these parts of your text"
MOST_LISTED = 100
_MOST_CRITERIA, _MOST_DIFF_LINES, _MOST_DIFF_CHARACTERS = 8, 16, 1200
"""In a summary."""


def measure_text(checklist: Checklist, card: Scorecard) -> str:
    """A score, with the spread of a metric that varies."""
    score = f"{scores.score_text(checklist, card)} {card.unit}".rstrip()
    if len(set(card.readings)) < 2:
        return score
    return f"{score} ± {statistics.stdev(card.readings):.2g} (median ± SD of {len(card.readings)})"


def change_text(checklist: Checklist, state: State) -> str:
    """From the original's score to the final one, if the file changed. For a noisy metric, with an interval."""
    start, final = start_card(state) or Scorecard(), final_card(state) or Scorecard()
    if not (state.kept or state.edits):
        return measure_text(checklist, final)
    if not (paired := interval_text(checklist, state)):
        return f"{measure_text(checklist, start)} → {measure_text(checklist, final)}"
    return f"{scores.score_text(checklist, start)} → {scores.amount(final.value or 0, final.unit)}, {paired}"


def interval_text(checklist: Checklist, state: State) -> str:
    old, new = in_turns(state, "command")
    if not (checklist.metric and old):
        return ""
    found = Pairs(checklist.metric, old, new).interval()
    middle, low, high = (
        f"{100 * change:+,.{0 if abs(found.middle) >= 0.1 else 1}f}%" if found.relative else f"{change:+.3g}"
        for change in (found.middle, found.low, found.high)
    )
    pairs = f"{len(old)} pairs of measurements"
    return f"{middle} ({math.floor(100 * found.confidence)}% interval {low} to {high}, from {pairs})"


def held_out_lines(checklist: Checklist, state: State) -> list[str]:
    splits, unit = checklist.metric.held_out if checklist.metric else {}, state.card.unit if state.card else ""
    return [
        f"{split}: {' → '.join('not measured' if value is None else scores.amount(value, unit) for value in values)}"
        for split, values in held_out_figures(state).items()
        if split in splits
    ]


def lost_hidden(checklist: Checklist, state: State) -> list[Criterion]:
    start, final = state.start or Scorecard(), final_card(state) or Scorecard()
    return [criterion for criterion in checklist.hidden if start.passes(criterion) and final.fails(criterion)]


def flags(settings: RefineSettings, state: State, folder: RunFolder) -> Iterator[Flag]:
    """What the user should review, in the summary and in the report."""
    checklist, final, closing = settings.checklist, final_card(state), state.closing
    ended, (test_start, test_final) = folder.outcome() is not None, held_out_readings(state)["test"]
    for number, question in enumerate(questions(state.asked), 1):
        yield Flag("warn", f"Question {number} for you", question)
    if state.asked.needs and not state.goal_met:
        command = f'{command_for("note", folder.path)} "YOUR ANSWER"'
        yield Flag("plain", "Answer with a note, then resume. Or resume with --source FILE", command=command)
    if checklist.metric and test_start:
        if not test_final and (closing or ended):
            yield Flag(
                "warn", "The final version has no figure on `test`", "The run ended first, or the command failed."
            )
        elif test_final and all(checklist.metric.gain(*pair) < 0 for pair in zip(test_start, test_final, strict=False)):
            yield Flag("bad", "The final version does worse on `test`", "Its gains may not hold on new data.")
    if final and state.goal_met and not meets_goal(checklist, final):
        yield Flag("warn", "Measured again, the final figure misses the goal", "The difference is within the noise.")
    if state.copied:
        yield Flag(
            "warn",
            "The text copies examples from the metric's output",
            "That may help on those examples only.",
            state.copied,
        )
    if lost := lost_hidden(checklist, state):
        text = f"The original passed the hidden {', '.join(c.id for c in lost)}. The writer may have gamed the others."
        yield Flag("bad", "A hidden criterion was lost", text, [c.wording for c in lost])
    if removed := removed_labels(state):
        yield Flag("warn", REMOVED, items=removed)
    if (reading := state.first_reading) and reading.guessed:
        yield Flag("warn", GUESSED, f"{GUESSED_ADVICE} It was read from:", [reading.line])
    is_tuned = checklist.metric and not is_prose(settings.name)  # so its numbers are no claims
    if facts := [fact for fact in state.facts_to_check if not (is_tuned and fact.strip("0123456789.,:%") == "")]:
        yield Flag("warn", "Facts to check", "They are in neither the original nor the sources.", facts)
    if echoed := [c.wording for c in checklist.criteria if c.id in state.echoes]:
        title = f"Possible gaming: the text now repeats the wording of the criteria {', '.join(state.echoes)}"
        yield Flag("warn", title, "Check that they are met, and not just named.", echoed)
    if state.rewrites:
        yield Flag("warn", f"Review the whole text: {rounds_text(state.rewrites)} kept a rewrite from scratch")
    if wavering := [c.wording for c in checklist.criteria if c.id in state.wavering]:
        title = f"The judge contradicted itself on {', '.join(state.wavering)}"
        yield Flag("warn", title, "It said both yes and no about one text. Make these more precise:", wavering)
    if settings.may_self_judge:
        yield Flag("warn", "With --allow-self-judge, the writer's model may have judged its own work")
    if final and (closing or ended) and any(c.id not in final.marks for c in checklist.hidden):
        yield Flag("plain", "The run ended before the hidden criteria could be scored again")
    if final and closing and final.varies and not (closing.readings or "command" in closing.pairs):
        title = "The run ended before the final figure could be measured again"
        yield Flag("warn", title, "The metric is noisy, so it may be lucky.")
    if closing and closing.edited:
        yield Flag("warn", f"{settings.name} has been edited since it was last scored")


def summary(folder: RunFolder) -> Summary:
    settings, state = folder.settings(RefineSettings), load_state(folder.read(STATE), State)
    checklist, start, now = settings.checklist, state.start, final_card(state)
    if not (start and now):
        return Summary()
    kept = f"kept {count(len(state.kept), 'change')}" if state.kept else "nothing kept"
    goal = f"goal {target}; " if (target := goal_text(checklist, now.unit)) else ""
    headline = f"{one_line(folder.info.title)}: {change_text(checklist, state)}; {goal}{kept}"
    original, latest = (Draft.of(folder.read(name) or b"").text for name in (settings.original, settings.copy))
    changes, steps = diff(original.encode(), latest.encode(), settings.name, context=1).splitlines()[2:], {}
    if len(changes) > _MOST_DIFF_LINES or sum(map(len, changes)) > _MOST_DIFF_CHARACTERS:
        added, removed = (sum(line.startswith(mark) for line in changes) for mark in "+-")
        changes = [f"{count(added, 'line')} added, {removed:,} removed."]
        files = (shell_path(short_path(folder.path) / name) for name in (settings.original, settings.copy))
        steps["Diff"] = f"git diff --no-index {' '.join(files)}"
    if state.kept:
        also = " (this also undoes your own edits during the run)" if state.edits else ""
        steps["Undo"] = f"{command_for('revert', folder.path)} --to 0{also}"
    details = [
        _criteria(checklist, start, now),
        "\n".join(changes),
        "\n".join(flag_lines(flags(settings, state, folder))),
    ]
    return Summary("\n".join([headline, *held_out_lines(checklist, state)]), details, steps)


def _criteria(checklist: Checklist, start: Scorecard, now: Scorecard) -> str:
    """Before and after. Of a long list, those that fail come first, and then those that were gained."""
    ranked = sorted(checklist.criteria, key=lambda criterion: (now.passes(criterion), start.passes(criterion)))
    shown = [criterion for criterion in checklist.criteria if criterion in ranked[:_MOST_CRITERIA]]
    rows = [(_mark(start, c), _mark(now, c), _label(c)) for c in shown]
    if rest := len(ranked) - len(shown):
        rows.append(("", "", f"and {rest:,} more in the report"))
    return table(("Before", "After", "Criterion"), rows) if rows else ""


def score_text(folder: RunFolder, outcome: Outcome) -> str:
    """What `--score-only` prints."""
    checklist, title = folder.settings(RefineSettings).checklist, one_line(folder.info.title)
    state = load_state(folder.read(STATE), State)
    card = final_card(state)
    if card is None:
        return f"{title}: {outcome.status}: {outcome.reason}"
    lines = []
    for criterion in checklist.criteria:
        lines.append(f"{_mark(card, criterion):<4}  {_label(criterion)}")
        reason = card.marks[criterion.id].reason if card.fails(criterion) else ""
        lines += [f"      {line}" for line in reason.splitlines()]
    if reading := state.first_reading:
        lines.append(f"Read from: {reading.line}")
        lines += [f"{GUESSED}. {GUESSED_ADVICE}"] if reading.guessed else []
    lines += [line.partition(" → ")[0] for line in held_out_lines(checklist, state)]
    verdict = "meets" if meets_goal(checklist, card) else "does not meet"
    goal = f"; it {verdict} the goal of {target}" if (target := goal_text(checklist, card.unit)) else ""
    return "\n".join([*lines, f"{title}: {measure_text(checklist, card)}{goal}"])


def batch_row(subject: str, result: Mapping[str, Any]) -> tuple[str, str, list[str]]:
    """An item's subject and result for the batch's table, and remarks to go below it."""
    if result.get("score") is None:
        return subject, "", []
    change = " → ".join(f"{score:g}" for score in (result.get("start_score"), result["score"]) if score is not None)
    out_of = f" of {result['max_score']:g}" if result.get("max_score") else ""
    lists = {"facts to check": result.get("facts_to_check"), "removed": result.get("removed")}
    lists["questions, to answer with `ralph note RUN ANSWER`"] = result.get("needs")
    return subject, change + out_of, [f"{name}: {in_a_line(items)}" for name, items in lists.items() if items]


def in_a_line(items: Sequence[str]) -> str:
    more = f" and {len(items) - MOST_LISTED:,} more" if len(items) > MOST_LISTED else ""
    return ", ".join(items[:MOST_LISTED]) + more


def _mark(card: Scorecard, criterion: Criterion) -> str:
    return "pass" if card.passes(criterion) else "FAIL" if card.fails(criterion) else "?"


def _label(criterion: Criterion) -> str:
    tag = " [hidden]" if criterion.hidden else " [required]" if criterion.required else ""
    return f"{one_line(criterion.wording, 100)}{tag}"
