"""What a run has spent, against what it may."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ralph.protocol import Ending, Status, Usage
from ralph.store.records import Limits, add_usage


class Budget:
    def __init__(
        self,
        limits: Limits,
        calls: int,
        usage: Usage,
        *,
        shared_budget: "Budget | None" = None,
        in_flight: int | None = None,
    ) -> None:
        """The runs of a batch share a `shared_budget`: one budget, and at most its `in_flight` calls at a time."""
        self.calls, self.usage = calls, usage
        self._shared_budget = shared_budget
        self._slots: threading.Semaphore | None = shared_budget._slots if shared_budget else None
        if in_flight:
            self._slots = threading.Semaphore(in_flight)
        self._limits = limits
        self._lost_count: Ending | None = None
        self._mutex = threading.Lock()

    def add(self, usage: Usage) -> None:
        with self._mutex:
            self.calls += 1
            self.usage = add_usage([self.usage, usage])
        if self._shared_budget:
            self._shared_budget.add(usage)

    @contextmanager
    def slot(self, check: Callable[[], None]) -> Iterator[None]:
        """Wait until fewer calls than the limit are in flight. `check` raises when the wait must end."""
        while self._slots and not self._slots.acquire(timeout=0.05):
            check()
        try:
            yield
        finally:
            if self._slots:
                self._slots.release()

    def cannot_count(self, usage: Usage) -> str | None:
        """The flag of a budget that cannot count `usage`, if there is one."""
        if self._limits.max_cost is not None and usage.cost_usd is None:
            return "--max-cost"
        if self._limits.max_tokens is not None and not usage.tokens:
            return "--max-tokens"
        return self._shared_budget.cannot_count(usage) if self._shared_budget else None

    def lose_count(self, reason: str) -> None:
        """Let no further call start, since what has been spent is no longer known."""
        self._lost_count = Ending(Status.FAILED, f"{reason}. Resume with another --agent")
        if self._shared_budget:
            self._shared_budget.lose_count(reason)

    def spent(self) -> Ending | None:
        """Why no further call may start, if so."""
        cost, tokens = self._limits.max_cost, self._limits.max_tokens
        if cost is not None and (self.usage.cost_usd or 0) >= cost:
            return Ending(Status.LIMIT, f"reached --max-cost {cost:g} (spent ${self.usage.cost_usd:.4f})")
        if tokens is not None and self.usage.tokens >= tokens:
            return Ending(Status.LIMIT, f"reached --max-tokens {tokens} (used {self.usage.tokens:,} tokens)")
        return self._lost_count or (self._shared_budget.spent() if self._shared_budget else None)
