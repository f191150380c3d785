"""One page that needs no network and runs no script. Everything that a template prints is escaped."""

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ralph import __version__
from ralph.system.durations import format_duration
from ralph.system.redaction import redact
from ralph.system.text import count, newlines, one_line, printable
from ralph.views.report.story import Story, moment
from ralph.views.text import tone_of, usage_text


def render(story: Story) -> str:
    jinja = Environment(
        loader=PackageLoader("ralph.views.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_inert,
    )
    jinja.filters |= {
        "tone": tone_of,
        "duration": format_duration,
        "usage": usage_text,
        "moment": moment,
        "of": count,
        "line": one_line,
    }
    return jinja.get_template(story.template).render(story=story, run=story.run, version=__version__) + "\n"


def _inert(value: object) -> object:
    """A secret is redacted before escaping can change its spelling."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(newlines(redact(value)))
    return "" if value is None else value
