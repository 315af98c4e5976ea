"""Every page of `wurk web` with 1,000,000 dead jobs."""

import contextlib
import html
import re
import sys
import time
from collections.abc import Iterator
from http.client import HTTPConnection

from benchmarks.harness.roster import WURK
from benchmarks.harness.stage import Stage, free_port
from benchmarks.inside.plan import Plan
from benchmarks.solo import Finding
from benchmarks.solo.admin import LONGEST_ANSWER_MS, REPEATS, bury, start_worker

GROUP = "task=shop.task1&error=KeyError"
PAGES = (
    *("/", "/?span=604800", "/queues", "/queue?name=mail", "/workers", "/failures"),
    *("/dead", f"/dead?{GROUP}", "/dead?text=bank", "/dead?text=absent"),
    *("/dead/all/delete", f"/dead/all/delete?{GROUP}", "/dead/all/delete?task=absent&error=absent"),
    *("/retries", "/scheduled", "/cron", "/limits", "/batches"),
)


def measure(scale: float) -> Iterator[Finding]:
    with Stage(WURK, Plan(jobs=1)) as stage:
        bury(stage, int(1_000_000 * scale))
        port = free_port()
        stage.start([sys.executable, "-m", "wurk_async", "web", "--port", str(port)], port)
        visitor = _Visitor(stage, port)
        visitor.fetch("/static/icon.svg")
        yield visitor.slowest("/", "/, from the first visit, with nothing counted yet")
        began = time.perf_counter()
        while "Still counting" in visitor.fetch("/failures"):
            pass
        yield Finding("/failures: until all are counted", time.perf_counter() - began, "s")

        start_worker(stage)
        visitor.fetch("/queue/pause?name=mail", "POST")
        yield from map(visitor.slowest, PAGES)
        links = html.unescape(visitor.fetch("/dead"))
        yield visitor.slowest(re.findall(r'"(/dead\?cursor=[^"]+)', links)[0], "/dead, next page")
        yield visitor.slowest(re.findall(r'"(/dead/job\?[^"]+)', links)[0], "/dead/job")
        yield visitor.slowest("/dead/all/retry?error=KeyError", "starting to retry half", "POST")
        for path in ("/", "/failures", "/dead"):
            yield visitor.slowest(path, f"{path}, during that retry")


class _Visitor:
    def __init__(self, stage: Stage, port: int) -> None:
        self._stage, self._port = stage, port

    def fetch(self, path: str, method: str = "GET") -> str:
        with contextlib.closing(HTTPConnection("127.0.0.1", self._port, timeout=10)) as connection:
            connection.request(method, path, headers={"Sec-Fetch-Site": "same-origin"})
            response = connection.getresponse()
            if response.status >= 400:
                raise self._stage.failure(f"{method} {path} gave {response.status}")
            return response.read().decode()

    def slowest(self, path: str, label: str = "", method: str = "GET") -> Finding:
        times = []
        for _ in range(REPEATS):
            began = time.perf_counter()
            self.fetch(path, method)
            times.append((time.perf_counter() - began) * 1000)
        what = f"{label or path}: slowest of {REPEATS}"
        return Finding(what, max(times), "ms", LONGEST_ANSWER_MS)
