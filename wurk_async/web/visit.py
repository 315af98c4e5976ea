"""One request: what it asks for, links that work wherever the site is mounted, and its page."""

import asyncio
import contextlib
import dataclasses
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, cast
from urllib.parse import quote, urlencode

import jinja2
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from wurk_async.admin import Admin, Criteria, JobInfo, JobSet
from wurk_async.model.errors import ConfigurationError, StoreUnavailableError
from wurk_async.web import formats
from wurk_async.web.operations import Operations

PATIENCE = 3.0
SET_NOUNS = {"dead": "dead", "retries": "retrying", "scheduled": "scheduled"}
CRITERIA = ("text", "task", "error", "queue")

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("wurk_async.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters.update(formats.FILTERS)
_templates.globals["SET_NOUNS"] = SET_NOUNS


def compile_templates() -> None:
    """Else each is compiled for its first visitor, which takes longer than the page."""
    for name in _templates.list_templates():
        _templates.get_template(name)


@dataclasses.dataclass(frozen=True)
class Site:
    admin: Admin
    operations: Operations
    read_only: bool


class NamedSet(NamedTuple):
    name: str
    noun: str
    jobs: JobSet


class Visit:
    def __init__(self, request: Request) -> None:
        self.site: Site = request.app.state.site
        self.admin = self.site.admin
        self.query = request.query_params
        self.path = request.path_params
        self._root = quote(request.scope.get("root_path", "").rstrip("/"))

    def job_set(self, name: str | None = None) -> NamedSet:
        name = name or self.path["set"]
        if name not in SET_NOUNS:
            raise HTTPException(404)
        return NamedSet(name, SET_NOUNS[name], getattr(self.admin, name))

    async def job(self) -> JobInfo:
        chosen = self.job_set()
        if job := await chosen.jobs.get_by_ref(self.query.get("ref", "")):
            return job
        raise HTTPException(404, f"This job is no longer among the {chosen.noun} jobs.")

    @property
    def criteria(self) -> Criteria:
        """An empty search is no search, but an empty `error` means jobs that have none."""
        given = {name: self.query[name] for name in CRITERIA if name in self.query}
        if text := given.pop("text", "").strip():
            given["text"] = text
        return cast(Criteria, given)

    def whole_number(self, name: str, default: int = 0) -> int:
        text = self.query.get(name, str(default))
        if not (text.isdecimal() and len(text) < 12):
            raise ConfigurationError(f"{name} must be a whole number, not {text[:80]!r}")
        return int(text)

    def url(self, page: str = "", /, **query: object) -> str:
        given = urlencode({name: value for name, value in query.items() if value is not None})
        return f"{self._root}/{page}{'?' if given else ''}{given}"

    def redirect(self, page: str, /, **query: object) -> Response:
        return RedirectResponse(self.url(page, **query), 303)

    async def page(self, template: str, **context: Any) -> Response:
        return self.render(template, stats=await self.admin.stats(), **context)

    def render(self, template: str, *, status: int = 200, **context: Any) -> Response:
        usual = {
            "url": self.url,
            "status": status,
            "section": template,
            "live": True,
            "writable": not self.site.read_only,
            "operations": self.site.operations.to_show(self.query.get("op")),
        }
        html = _templates.get_template(f"{template}.html").render(usual | context)
        # A payload may hold lone surrogates, which UTF-8 cannot.
        return HTMLResponse(html.encode(errors="backslashreplace"), status)


def endpoint(
    view: Callable[[Visit], Awaitable[Response]],
) -> Callable[[Request], Awaitable[Response]]:
    """The store would keep trying for longer than anyone waits for a page."""

    async def answer(request: Request) -> Response:
        visit = Visit(request)
        # A POST waits for its operation, which must not wait for it in turn.
        posted = request.method == "POST"
        try:
            with contextlib.nullcontext() if posted else visit.site.operations.giving_way():
                async with asyncio.timeout(PATIENCE):
                    return await view(visit)
        except TimeoutError:
            raise StoreUnavailableError(f"It gave no answer within {PATIENCE:g} s.") from None

    return answer
