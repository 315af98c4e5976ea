"""The command line. `python -m wurk_async` and `wurk` are this one program."""

import atexit
import gc
import importlib
from typing import Any, cast

import click

from wurk_async.model.errors import WurkError
from wurk_async.model.version import VERSION

# Each command, and the module of this package that defines it under that name. Only the one
# that runs is imported, so a worker carries none of the others.
_MODULES = {
    "worker": "worker",
    "enqueue": "enqueue",
    "stats": "overview",
    "queues": "overview",
    "workers": "overview",
    "cron": "overview",
    "limits": "overview",
    "batches": "overview",
    "dead": "job_sets",
    "retries": "job_sets",
    "scheduled": "job_sets",
    "pause": "control",
    "resume": "control",
    "clear": "control",
    "cancel": "control",
    "web": "web",
    "doctor": "doctor",
}


class _Commands(click.Group):
    """`worker` is the default command, and our own errors are one line without a traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        if cmd_name != "worker":
            # Most of a command's time is imports, and collecting among them frees nothing.
            gc.set_threshold(100_000)
            atexit.register(gc.freeze)
        module = importlib.import_module(f"{__name__}.{_MODULES[cmd_name]}")
        return cast(click.Command, getattr(module, cmd_name))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0] not in (*_MODULES, "--help", "-h", "--version"):
            args = ["worker", *args]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except WurkError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION)
def wurk() -> None:
    """Background jobs on Redis. `wurk MODULE:APP` starts a worker."""


def main() -> None:
    wurk(prog_name="wurk")
