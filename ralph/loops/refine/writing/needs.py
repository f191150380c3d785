"""A writer's questions for the owner: which criteria wait for them, and when nothing else is left. Pure rules."""

from collections.abc import Mapping, Sequence
from hashlib import sha256

import msgspec
from msgspec.structs import replace

from ralph.loops.refine.criteria.model import Checklist, Criterion
from ralph.loops.refine.replies import Need
from ralph.loops.refine.scoring.scores import Scorecard
from ralph.loops.refine.state import Asked
from ralph.system.text import one_line

_MOST_NEEDS, _LONGEST_QUESTION = 20, 500
_ALL_ANSWERS = 40_000
_MOST_ROUNDS = 4
"""A writer that only asks so many times in a row has nothing else to offer."""


def reopened(asked: Asked, note: str, sources: Mapping[str, str], *, edited: bool) -> Asked:
    """At the start of a round. Once an answer may have come, the questions are dropped, for the writer to ask again."""
    digest = sha256(msgspec.json.encode(sources)).hexdigest()[:16]
    if not (asked.needs and (note or edited or asked.blocked or digest != asked.sources)):
        return replace(asked, sources=digest, blocked=False)
    answers = list(asked.answers)
    if note:
        answers.append("".join(f"Asked: {question}\n" for question in questions(asked)) + f"The owner: {note}")
    while len(answers) > 1 and sum(map(len, answers)) > _ALL_ANSWERS:
        del answers[0]
    return Asked(sources=digest, answers=tuple(answers))


def sources_with_answers(sources: Mapping[str, str], asked: Asked) -> dict[str, str]:
    return {**sources, "the owner's answers": "\n\n".join(asked.answers)} if asked.answers else dict(sources)


def named_in(names: Sequence[str], criteria: Sequence[Criterion]) -> list[Criterion]:
    """By their ids, their wording, or both as a prompt lists them."""
    given = {part.strip(" `'\"").casefold() for name in names for part in (name, name.partition(":")[0])}
    return [criterion for criterion in criteria if given & {criterion.id.casefold(), criterion.wording.casefold()}]


def attributed(need: Need, criteria: Sequence[Criterion]) -> Need:
    meant = named_in([need.criterion], criteria)
    return Need(one_line(need.question, _LONGEST_QUESTION), meant[0].id if meant else "")


def after_round(asked: Asked, new: Sequence[Need], checklist: Checklist, card: Scorecard, *, only_asked: bool) -> Asked:
    """A criterion's latest questions stand in place of its earlier ones, until it passes."""
    failing = [criterion.id for criterion in checklist.scored if card.fails(criterion)]
    renewed = {need.criterion for need in new if need.criterion}
    needs = dict.fromkeys([*(need for need in asked.needs if need.criterion not in renewed), *new])
    still = [n for n in needs if n.criterion in failing or (not n.criterion and (failing or checklist.metric))]
    waiting, rounds = {need.criterion for need in still} - {""}, asked.rounds + 1 if only_asked else 0
    if checklist.metric:  # nothing is kept while a criterion fails
        is_stuck = bool(waiting) or (only_asked and len(failing) < 2)
    else:  # a question that names no criterion is taken to be about the last one
        is_stuck = waiting >= set(failing) or (not waiting and len(failing) == 1)
    blocked = bool(still) and (is_stuck or rounds >= _MOST_ROUNDS)
    return replace(asked, needs=tuple(still[-_MOST_NEEDS:]), rounds=rounds, blocked=blocked)


def questions(asked: Asked) -> list[str]:
    return list(dict.fromkeys(need.question for need in asked.needs))
