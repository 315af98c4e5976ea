"""What every command but `worker` shares: how it finds its server, and `--json`."""

import asyncio
import functools
import re
from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple, TypeAlias

import click

from wurk_async.app import Wurk
from wurk_async.cli.loading import load_app
from wurk_async.cli.output import Output

_APP = re.compile(r"[\w./-]+:[^\W\d][\w.]*")
_OPTIONS = (
    click.argument("words", nargs=-1),
    click.option("--app", "target", metavar="MODULE:APP", help="Use this app's server and tasks."),
    click.option("--url", help="The Redis URL.  [default: WURK_REDIS_URL, REDIS_URL]"),
    click.option("--prefix", help="What every key begins with."),
    click.option("--json", "as_json", is_flag=True, help="Print JSON."),
)
yes_option = click.option("--yes", "-y", is_flag=True, help="Delete without asking.")


class Call(NamedTuple):
    app: Wurk
    # The command's own arguments.
    words: tuple[str, ...]
    out: Output
    knows_tasks: bool


Body: TypeAlias = Callable[..., Coroutine[Any, Any, None]]


def command(
    usage: str = "", least: int = 0, most: int | None = 0, **settings: Any
) -> Callable[[Body], click.Command]:
    """Makes a command of `async def body(call, **options)`, with `least` to `most` words.

    A queue or an id may look like MODULE:APP, so the first word is an app only if it is spare.
    """

    def decorate(body: Body) -> click.Command:
        @functools.wraps(body)
        def run(
            words: tuple[str, ...],
            target: str | None,
            url: str | None,
            prefix: str | None,
            as_json: bool,
            **options: Any,
        ) -> None:
            if target is None and len(words) > least and _APP.fullmatch(words[0]):
                target, words = words[0], words[1:]
            if len(words) < least:
                raise click.UsageError(f"missing {usage}")
            if most is not None and len(words) > most:
                raise click.UsageError(f"unexpected argument {words[most]!r}")
            app = Wurk(url) if target is None else load_app(target, url)
            if prefix is not None:
                app.client.sessions.server.prefix = prefix
            call = Call(app, words, Output(as_json), knows_tasks=target is not None)
            asyncio.run(_closing(app, body(call, **options)))

        for option in reversed(_OPTIONS):
            option(run)
        made: click.Command = click.command(**settings)(run)
        next(p for p in made.params if p.name == "words").metavar = f"[MODULE:APP] {usage}".strip()
        return made

    return decorate


async def _closing(app: Wurk, work: Coroutine[Any, Any, None]) -> None:
    async with app:
        await work
