"""`wurk web`: the dashboard as a server of its own."""

import ipaddress
import os
import socket

import click

from wurk_async.cli.command import Call, command

_USER, _PASSWORD = "WURK_WEB_USER", "WURK_WEB_PASSWORD"
_OWN_NAMES = ["localhost", "127.0.0.1", "[::1]"]


@command(context_settings={"show_default": True})
@click.option("--host", default="127.0.0.1", help="Any but loopback needs credentials.")
@click.option("--port", default=8420, type=click.IntRange(0, 65535), help="0 picks a free one.")
@click.option("--read-only", is_flag=True, help="Refuse every action.")
async def web(call: Call, host: str, port: int, read_only: bool) -> None:
    """Serve the dashboard. WURK_WEB_USER and WURK_WEB_PASSWORD make it ask for a login."""
    try:
        from wurk_async.web import basic_auth, dashboard, serving, visit
    except ModuleNotFoundError as missing:
        raise click.ClickException(str(missing)) from None

    user, password = os.environ.get(_USER), os.environ.get(_PASSWORD)
    if (user, password) != (None, None) and not (user and password):
        raise click.UsageError(f"set both {_USER} and {_PASSWORD}, and neither to nothing")
    auth = basic_auth(user, password) if user and password else None
    if not (auth or _is_loopback(host)):
        raise click.UsageError(
            f"anyone who can reach {host!r} could read and delete jobs; set {_USER} and {_PASSWORD}"
        )
    site = dashboard(call.app, auth=auth, read_only=read_only)
    visit.compile_templates()
    family, name = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise click.ClickException(f"cannot listen on {name}:{port}: {error}") from None
    with listener:
        url = f"http://{name}:{listener.getsockname()[1]}/"
        call.out.say({"url": url}, f"The dashboard is at {url}")
        await serving.serve(site, listener, only_as=None if auth else [name, *_OWN_NAMES])


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
