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
        self._any_succeeded = False
        self._last_error = ""
        for event in events:
            self.add(event)
            if event.round <= reported:
                self.ending, self._errors = None, 0

    def add(self, event: Event) -> None:
        self.next_round = event.round + 1
        self.violations.update(event.violations)
        self._errors = self._errors + (not event.called_earlier) if event.verdict == ERROR else 0
        if event.verdict == ERROR:
            self._last_error = event.summary
        elif event.round > 0:
            self._any_succeeded = True
        self.ending = event.ending
        if not self.ending and self._errors >= _MOST_ERRORS:
            reason = f"{_MOST_ERRORS} rounds in a row ended in an error. The last error: {event.summary}"
            self.ending = Ending(Status.FAILED, reason)

    def reason_for(self, ending: Ending) -> str:
        """A low limit can end a run before its errors do. That must not read as if the run had made progress."""
        if ending.status == Status.LIMIT and self._last_error and not self._any_succeeded:
            return f"{ending.reason}, and every round ended in an error. The last error: {self._last_error}"
        return ending.reason


def spent_so_far(folder: RunFolder, events: list[Event]) -> tuple[int, Usage]:
    """Calls and usage of the recorded rounds, of the unfinished one, and of the steps that ended the run."""
    endings = (f"endings/{path.name}" for path in (folder.path / "endings").glob("*"))
    unfinished = round_folder(events[-1].round + 1 if events else 0)
    loose = [call.usage for name in (unfinished, *endings) for call in folder.calls(name).values()]
    recorded = [event.usage for event in events if event.usage]
    return sum(event.calls for event in events) + len(loose), add_usage([*recorded, *loose])
