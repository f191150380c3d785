"""The whole text of a call: the role's template with the lessons and the note, then the shape of the reply."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ralph.store.prompts import Prompt, Prompts


@dataclass(frozen=True)
class Prompter:
    prompts: Prompts
    lessons: Sequence[str] = ()
    note: str = ""

    def compose(
        self,
        role: str,
        values: Mapping[str, Any],
        schema: Mapping[str, Any] | None = None,
        complaint: str | None = None,
    ) -> Prompt:
        prompt = self.prompts.render(role, {"lessons": self.lessons, "note": self.note, **values})
        parts = [prompt.text]
        if schema:
            shape = json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
            parts.append(f"Reply with one JSON object that fits this JSON Schema, and nothing else:\n{shape}\n")
        if complaint:
            parts.append(f"A first reply to this request could not be used: {complaint}. Give a valid one.\n")
        return Prompt("\n".join(parts), prompt.shared)
