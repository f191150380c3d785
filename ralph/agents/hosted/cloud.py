"""What Claude on Bedrock and on Vertex have in common: an extra to install, a region, and a sign-in that expires."""

import importlib
import re
from collections.abc import Mapping
from typing import ClassVar

from ralph.agents.hosted.anthropic import AnthropicAgent
from ralph.agents.hosted.base import NO_KEY
from ralph.errors import AgentError, FatalAgentError, OutageError, UsageError
from ralph.protocol import Request
from ralph.system.redaction import redact
from ralph.system.text import one_line


class CloudAgent(AnthropicAgent):
    default_models: ClassVar[Mapping[str, str]] = {}  # accounts differ in the models and regions that they may use
    library: str
    """A module that the extra of the same name as `kind` installs."""
    region_variable: str
    example_region: str
    sign_in_advice: str
    sign_in_errors: tuple[str, ...]
    """The names of the library's base classes of errors."""

    def _require_library(self) -> None:
        try:
            importlib.import_module(self.library)
        except ImportError:
            raise UsageError(
                f"{self.name} needs the extra `{self.kind}`, which is not installed. "
                f"In a clone of ralph, run: pip install '.[{self.kind}]'"
            ) from None

    def _checked_region(self, region: str | None) -> str:
        if not re.fullmatch("[a-z0-9-]+", name := (region or "").strip()):
            problem = f"cannot use the region {name!r}" if name else "needs a region"
            raise UsageError(f"{self.name} {problem}. Set {self.region_variable}, such as to {self.example_region}.")
        return name

    def _token(self) -> str | None:
        """None asks for the user's cloud credentials, which an address from the config never gets."""
        return self._key() or (NO_KEY if self._settings.base_url else None)

    def _cannot_sign_in(self, why: object) -> str:
        return f"{self.name} cannot sign in ({one_line(redact(str(why)), 200).rstrip('.')}). {self.sign_in_advice}"

    def _key_advice(self) -> str:
        if self._token():
            return super()._key_advice()
        return f"Check that your account may use this model in this region. {self.sign_in_advice}"

    def _translate(self, error: Exception, request: Request) -> AgentError:
        if not any(kind.__name__ in self.sign_in_errors for kind in type(error).__mro__):
            return super()._translate(error, request)
        message = self._cannot_sign_in(error)
        return OutageError(message) if getattr(error, "retryable", False) else FatalAgentError(message)
