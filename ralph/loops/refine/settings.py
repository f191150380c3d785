"""What a refine run is made from. It is stored in `run.json`."""

from pathlib import Path

import msgspec

from ralph.loops.refine.criteria.model import Checklist
from ralph.state_file import STATE

LOG = "refinement_log.md"

# Defaults of the flags, and of a stored run that omits the field. To change a flag's, leave the old value in the field.
PLATEAU, CANDIDATES = 3, 1

_TAKEN = {STATE, LOG, "run.json", "resumed.json", "events.jsonl", "outcome.json", "rounds", "endings"}


class RefineSettings(msgspec.Struct, frozen=True, kw_only=True):
    file: str
    """Absolute, like the other paths. Its last part may be a symbolic link."""
    cwd: str
    """Where commands run."""
    criteria_file: str
    checklist: Checklist
    section: str | None = None
    sources: tuple[str, ...] = ()
    plateau: int = PLATEAU
    candidates: int = CANDIDATES
    no_new_facts: bool = False
    allow_shrink: bool = False
    allow_self_judge: bool = False
    commit: bool = False
    score_only: bool = False
    ray: str | None = None
    harm_guards: bool = False
    """Whether lost content and the metric's units decide verdicts. On in every new run."""
    compares: bool = False
    """Whether there is a judge to ask if a shorter text has lost a fact."""
    informed: bool = False
    """Whether the writer sees output and earlier attempts, may leave notes or ask, and is forgiven its typography."""
    sequential: bool = False
    """Whether judge and metric are asked step by step until they tell. Like `informed`, on in every new run."""
    context: tuple[str, ...] = ()
    source_folders: tuple[str, ...] = ()
    """A resume looks for new files in these."""

    @property
    def name(self) -> str:
        return Path(self.file).name

    @property
    def has_judge(self) -> bool:
        return self.compares or bool(self.checklist.judged)

    @property
    def may_self_judge(self) -> bool:
        return self.allow_self_judge and self.has_judge

    @property
    def copy(self) -> str:
        """The name of the kept version in the run folder: the file's own, unless ralph or git has a use for that."""
        name = self.name.encode()[-200:].decode(errors="ignore")
        return f"draft-{name}" if name.lower() in _TAKEN or name.startswith(".") else name

    @property
    def original(self) -> str:
        """The name of the first version in the run folder."""
        return f"original-{self.copy}"
