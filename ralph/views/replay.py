"""What `ralph replay` prints."""

from ralph.engine.replay import Replay
from ralph.views.report.run_facts import rounds_text


def replay_text(run: str, found: Replay) -> str:
    if found.differs is not None:
        return f"round {found.differs} differs: {found.reason}"
    span = f"rounds 0 to {found.rounds - 1}" if found.rounds else "no rounds yet"
    if found.not_played:
        steps = ", ".join(dict.fromkeys(found.not_played.values()))
        lines = [
            f"The journal of {run} is as it was committed ({span}).",
            f"Not recomputed: the verdict of {rounds_text(found.not_played)}, which lacks the newer step {steps}. "
            "Any other verdict follows from its recorded replies.",
        ]
    else:
        lines = [f"Every verdict of {run} follows from its recorded replies ({span})."]
    if found.older:
        lines.append(
            f"Not compared: the scores and state files of {rounds_text(found.older)}, which ran under older rules."
        )
    return "\n".join(lines)
