"""`ralph report`: a run as one HTML page, as Markdown, as a Mermaid diagram or as a table."""

import importlib

from ralph.errors import RalphError
from ralph.loops import BUILT_IN
from ralph.store.folder import RunFolder
from ralph.system.redaction import redact
from ralph.views.report.run_facts import RunFacts
from ralph.views.report.story import Story


def render(folder: RunFolder, kind: str) -> str:
    """Each format is a module with a `render(story)`."""
    text: str = importlib.import_module(f"ralph.views.report.as_{kind}").render(story_of(folder))
    return redact(text)


def story_of(folder: RunFolder) -> Story:
    """Each built-in loop is a module with a `story(run)`. The rounds are told even if its state cannot be read."""
    run = RunFacts.read(folder)
    if run.info.loop not in BUILT_IN or not run.events:
        return Story(run)
    try:
        story: Story = importlib.import_module(f"ralph.views.report.{run.info.loop}").story(run)
    except RalphError as error:
        return Story(run, unreadable=str(error))
    return story
