"""What a run's log adds up to, kept current so that round 1,000 costs what round 10 does."""

from collections import Counter

from ralph.protocol import ERROR, Ending, Status, Usage
from ralph.store.folder import RunFolder, round_folder
from ralph.store.records import Event, add_usage

_MOST_ERRORS = 3


class Totals:
    def __init__(self, events: list[Event], reported: int) -> None:
        """Endings and errors up to the round `reported` have ended the run once already."""
        self.next_round = 0
        self.violations: Counter[str] = Counter()
        self.ending: Ending | None = None
        self._errors = 0
        for event in events:
            self.add(event)
            if event.round <= reported:
                self.ending, self._errors = None, 0

    def add(self, event: Event) -> None:
        self.next_round = event.round + 1
        self.violations.update(event.violations)
        self._errors = self._errors + (not event.called_earlier) if event.verdict == ERROR else 0
        self.ending = event.ending
        if not self.ending and self._errors >= _MOST_ERRORS:
            self.ending = Ending(Status.FAILED, f"{_MOST_ERRORS} error rounds in a row; the last: {event.summary}")


def spent_so_far(folder: RunFolder, events: list[Event]) -> tuple[int, Usage]:
    """Calls and usage of the recorded rounds, of the unfinished one, and of the steps that ended the run."""
    endings = (f"endings/{path.name}" for path in (folder.path / "endings").glob("*"))
    unfinished = round_folder(events[-1].round + 1 if events else 0)
    loose = [call.usage for name in (unfinished, *endings) for call in folder.calls(name).values()]
    recorded = [event.usage for event in events if event.usage]
    return sum(event.calls for event in events) + len(loose), add_usage([*recorded, *loose])
