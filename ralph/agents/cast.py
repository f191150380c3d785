"""Which back end plays which role."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from ralph.agents.backend import Backend
from ralph.agents.prices import PriceList


@dataclass(frozen=True)
class Cast:
    roles: Mapping[str, Backend]
    fallback: Backend | None = None
    prices: PriceList = field(default_factory=PriceList)

    def backends(self) -> list[Backend]:
        """Each once."""
        return list(dict.fromkeys([*self.roles.values(), *filter(None, [self.fallback])]))

    @contextmanager
    def prepared(self, say: Callable[[str], None]) -> Iterator[None]:
        with ExitStack() as stack:
            for backend in self.backends():
                stack.callback(backend.close)
                backend.prepare(say)
            yield
