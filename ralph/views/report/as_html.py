"""One page that needs no network and runs no script. Everything that a template prints is escaped."""

import inspect
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from ralph.system.durations import format_duration
from ralph.system.redaction import redact
from ralph.system.text import count, newlines, one_line, printable
from ralph.version import __version__
from ralph.views.report.model import Report, moment
from ralph.views.text import tone_of, usage_text


def render(report: Report) -> str:
    # A loop's own page lies beside its report class, and extends the shared one.
    folders = [Path(__file__).with_name("templates"), Path(inspect.getfile(type(report))).parent]
    jinja = Environment(
        loader=FileSystemLoader(folders),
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
    return jinja.get_template(report.template).render(report=report, run=report.run, version=__version__) + "\n"


def _inert(value: object) -> object:
    """A secret is redacted before escaping can change its spelling."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(newlines(redact(value)))
    return "" if value is None else value
