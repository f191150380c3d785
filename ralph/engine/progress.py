"""How a live run tells its caller what is happening."""

import logging

from ralph.store.folder import RunFolder
from ralph.store.records import Event


class Progress:
    """Called from any thread. This default writes to the `ralph` logger; the command line has its own."""

    def started(self, folder: RunFolder) -> None:
        self.message(f"run {folder.info.id} in {folder.path}")

    def activity(self, name: str, text: str) -> None:
        """What a working agent is doing. This can come very often."""

    def round(self, event: Event) -> None:
        self.message(f"round {event.round}: {event.verdict} {event.summary}")

    def message(self, text: str, *, warning: bool = False) -> None:
        logging.getLogger("ralph").log(logging.WARNING if warning else logging.INFO, "%s", text)

    def ended(self) -> None:
        """The run has ended, however it did."""
