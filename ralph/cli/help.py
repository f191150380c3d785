"""`--help` with its options under headings, the everyday ones first."""

from collections.abc import Mapping
from typing import Any

import click

EVERYDAY = "Everyday options"
_SHARED = {
    "Limits": "--max-rounds --time-box --max-cost --max-tokens --call-timeout",
    "Agents": "--agent --judge --fallback --lesson",
    "Output": "--json --quiet --on-end",
}


class GroupedCommand(click.Command):
    """`groups` gives the flags under each heading. They come before the headings that all loops share."""

    def __init__(self, *args: Any, groups: Mapping[str, str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.groups = {**groups, **_SHARED}

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        left = [param for param in self.get_params(ctx) if isinstance(param, click.Option)]
        for heading, flags in (*self.groups.items(), ("Other options", "")):
            chosen = [option for flag in flags.split() for option in left if flag in option.opts] if flags else left
            left = [option for option in left if option not in chosen]
            if rows := [row for option in chosen if (row := option.get_help_record(ctx))]:
                with formatter.section(heading):
                    formatter.write_dl(rows, col_max=26)
