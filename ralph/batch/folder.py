"""A batch on disk: `<home>/runs/<id>/batch.json`, beside the runs that it names."""

import os
from pathlib import Path
from typing import Annotated, Any

import msgspec

from ralph import registry
from ralph.errors import RalphError, UsageError, explain
from ralph.store import records
from ralph.store.checkpoints import ignore_runs
from ralph.store.folder import RunFolder, Stoppable, refuse_newer
from ralph.store.home import Home
from ralph.system.files import Lock, LockHeldError, write_atomic

FORMAT = 1
BATCH = "batch.json"


class Item(msgspec.Struct, frozen=True, kw_only=True):
    subject: str
    """The claim, or the file's path as it was given."""
    run: Annotated[str, msgspec.Meta(pattern=r"^\w[\w-]*$")]
    """Chosen before the run exists, so that no crash can make an item start twice."""


class BatchInfo(msgspec.Struct, frozen=True, kw_only=True):
    """`batch.json`. How far each item has got is not in it: its run folder says that."""

    format: int = FORMAT
    id: str
    loop: Annotated[str, msgspec.Meta(pattern=f"^({'|'.join(registry.LOOPS)})$")]
    created: str
    cwd: str
    home: str = ""
    """The home that it was made in."""
    jobs: int
    max_calls: int
    options: dict[str, Any]
    """The loop's options, for the items that have yet to start."""
    time_box: float | None = None
    """In seconds, for the whole batch. Without one, each run has its own."""
    elapsed: float = 0.0
    items: list[Item]


class BatchFolder(Stoppable):
    def __init__(self, path: Path) -> None:
        self.path = self.private = path
        self.home = Home(path.parent.parent)

    @classmethod
    def create(cls, home: Home, info: BatchInfo) -> tuple["BatchFolder", Lock]:
        """A new batch folder, already locked."""
        folder = cls(home.runs / info.id)
        try:
            folder.path.mkdir(parents=True)
            ignore_runs(home.runs)
            lock = folder.lock()
            folder.save(info)
        except OSError as error:
            raise UsageError(f"Cannot create a batch in {home.runs}. {explain(error)}") from None
        return folder, lock

    def load(self) -> BatchInfo:
        source = self.path / BATCH
        refuse_newer(data := source.read_bytes(), FORMAT, f"Batch {self.path.name}")
        try:
            return msgspec.json.decode(data, type=BatchInfo)
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            raise UsageError(
                f"{source} is damaged ({error}). Resume its runs one by one: see `ralph status`."
            ) from None

    def save(self, info: BatchInfo) -> None:
        write_atomic(self.path / BATCH, records.dump(info))

    def run(self, item: Item) -> RunFolder | None:
        """The item's run, once it has started."""
        path = self.path.with_name(item.run)
        return RunFolder(path) if (path / records.RUN).is_file() else None

    def lock(self) -> Lock:
        try:
            return self.take_lock()
        except LockHeldError:
            raise UsageError(
                f"Batch {self.path.name} is still running in another process. "
                "See `ralph status`, or end it with `ralph stop`."
            ) from None


def find_batch(home: Home, name: str) -> BatchFolder | None:
    """By id, folder or a prefix that fits no run. `latest` is a batch if the last thing started was one."""
    for path in (home.runs / name, Path(name)):
        if name and os.path.isfile(path / BATCH):
            return BatchFolder(path.resolve())
    batches = [BatchFolder(path.parent) for path in sorted(home.runs.glob(f"*/{BATCH}"))]
    if name == "latest":
        return _latest(home, batches) if batches else None
    matches = [batch for batch in batches if batch.path.name.startswith(name)]
    if len(matches) == 1 and not any(run.path.name.startswith(name) for run in home.all_runs()):
        return matches[0]
    return None


def _latest(home: Home, batches: list[BatchFolder]) -> BatchFolder | None:
    try:
        run = home.find("latest")
    except UsageError:
        return batches[-1]
    found: list[tuple[str, BatchFolder]] = []
    for batch in batches:
        try:
            info = batch.load()
            if info.created > run.info.created or any(item.run == run.path.name for item in info.items):
                found.append((info.created, batch))
        except RalphError:  # a damaged old batch must not stand in the way of every other run
            continue
    return max(found, key=lambda pair: pair[0])[1] if found else None
