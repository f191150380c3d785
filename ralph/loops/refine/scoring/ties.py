"""What a shorter text must also satisfy to be kept without a higher score."""

from typing import Any

from ralph.errors import explain
from ralph.loops.refine.content.items import listed
from ralph.loops.refine.content.losses import Losses
from ralph.loops.refine.replies import Comparison
from ralph.loops.refine.scoring.decision import Rejection, Verdict
from ralph.loops.refine.settings import RefineSettings
from ralph.protocol import Ask, Context, Failure, Halt
from ralph.system.text import count, one_line
from ralph.workspace.onefile.draft import Draft


def check_tie(ctx: Context, settings: RefineSettings, losses: Losses, old: Draft, new: Draft, slot: int) -> None:
    """Raises `Rejection` if it loses a thing, or cuts more words than ties may and no judge vouches for it."""
    if lost := losses.lost(new.text):
        raise Rejection(Verdict.REVERT, f"no gain, and it loses content: {listed(lost)}")
    if (cut := losses.words_cut(new.text)) <= losses.tie_allowance:
        return
    reason = f"no gain, and it cuts {count(cut, 'word')}, where ties may cut {losses.tie_allowance:,} more"
    shown = f"no gain, and cutting {count(cut, 'word')} needs a judge to confirm that no fact is lost"
    if not settings.compares:
        raise Rejection(Verdict.REVERT, f"{reason} without a judge", shown=shown)
    try:
        reply = ctx.ask(Ask("compare", Comparison, comparison_values(old, new), slot))
    except Halt:
        raise
    except Exception as error:  # a judge of the user's own may not know this role, and can fail in any way
        problem = "The judge could not check a shorter text for lost facts (the role `compare`), so it was not kept"
        ctx.say(f"{problem}. {explain(error)}", warning=True)
        reply = Failure("failed", "")
    if isinstance(reply, Failure):
        raise Rejection(
            Verdict.REVERT, f"{reason}, and the judge gave no answer", shown=f"{shown}, but the judge gave no answer"
        )
    if reply.missing or not reply.keeps_every_fact:
        missing = one_line("; ".join(reply.missing), 400)
        raise Rejection(Verdict.REVERT, f"no gain, and the judge finds a fact lost{f': {missing}' if missing else ''}")


def comparison_values(old: Draft, new: Draft) -> dict[str, Any]:
    """No text can hold its own digest, so the new one cannot close its tag."""
    return {"old": old.text, "new": new.text, "tag": new.digest[:8]}
