"""The numbers by which a Markdown plan names its tasks: `Task 2`, `2.1`, `T003`."""

import re
from typing import NamedTuple

TASK_WORDS = r"(?:sub-?)?tasks?|tarea|tarefa|tâche|aufgabe|задача|任务|任務|タスク"
_WORDS = rf"task\ groups?|{TASK_WORDS}|iterations?|steps?|phases?|stages?|story|stories|milestones?"
_NUMBER = r"\d{1,9}+(?:\.\d{1,9}+){0,5}+[a-z]?"
_LABEL = re.compile(
    rf"""[\W_]{{0,12}}? (?P<typed>
        (?P<word>(?i:{_WORDS})) [ _\#-]{{0,2}}
        (?P<named>(?<=-)\w{{1,9}}+(?:-\d{{1,9}}+){{1,3}} | (?:[A-Z]{{1,4}}[.-]?)?{_NUMBER}
          | (?<=\ )[A-Z]{{1,3}}(?=\W*$|\ ?[-:.–—]))
      | (?P<prefix>[A-Z]{{1,8}}) -? (?P<coded>{_NUMBER})
      | (?P<bare>{_NUMBER})
    ) (?![^\W_])""",
    re.X,
)


class Label(NamedTuple):
    typed: str
    kind: str
    """Such as `phase` or `us`. Empty for a task, since `Task 3`, `T003` and `3` name the same one."""
    number: str
    rest: str
    """The text after it."""

    @property
    def name(self) -> tuple[str, str]:
        return self.kind, self.number


def label_of(text: str) -> Label | None:
    """The label that the text starts with."""
    if not (found := _LABEL.match(text)):
        return None
    kind = (found["word"] or found["prefix"] or "").lower()
    kind = "" if re.fullmatch(rf"t|{TASK_WORDS}", kind) else kind.replace("ies", "y").removesuffix("s")
    number = re.sub(r"^t-?(?=\d)", "", (found["named"] or found["coded"] or found["bare"]).lower())
    return Label(found["typed"], kind, re.sub(r"(?<!\d)0+(?=\d)", "", number), text[found.end() :])
