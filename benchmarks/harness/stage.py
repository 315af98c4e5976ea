"""One run's surroundings: a fresh Redis on loopback, a tally, and the processes started for it."""

import contextlib
import json
import os
import shutil
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, Self

import psutil
from redis import Redis

from benchmarks.harness.roster import ROOT, Contestant, RunError
from benchmarks.inside.plan import VARIABLE, Plan
from benchmarks.inside.tally import Tally

PATIENCE = 20


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Stage(contextlib.ExitStack):
    def __init__(self, contestant: Contestant, plan: Plan, snapshot: bytes = b"") -> None:
        super().__init__()
        self.contestant, self.plan, self._snapshot = contestant, plan, snapshot
        self._servers: list[psutil.Popen] = []

    def __enter__(self) -> Self:
        try:
            self._open()
        except BaseException:
            self.close()
            raise
        return self

    def _open(self) -> None:
        self._folder = Path(self.enter_context(tempfile.TemporaryDirectory())).resolve()
        self._log = self.enter_context((self._folder / "log").open("a"))
        self._port = free_port()
        self.plan = self.plan._replace(url=_url(self._port), tally=str(self._folder / "tally"))
        self.tally = Tally.create(self.plan.tally, self.plan.jobs * self.plan.attempts)
        if self._snapshot:
            (self._folder / "dump.rdb").write_bytes(self._snapshot)
        settings = {
            "bind": "127.0.0.1",
            "port": self._port,
            "dir": self._folder,
            "save": "",
            "logfile": "redis.log",
            "tcp-backlog": 4096,
            "slowlog-log-slower-than": 1000,
            "slowlog-max-len": 100_000,
        }
        flags = [text for name, value in settings.items() for text in (f"--{name}", str(value))]
        self._redis_process = self.start([redis_server(), *flags], port=self._port)
        self.redis = self.enter_context(Redis.from_url(self.plan.url))
        self.wait_until(lambda: not self.redis.info("persistence")["loading"], "Redis to load")

    def start(self, command: list[str], port: int | None = None) -> psutil.Popen:
        """Starts a process that should last as long as the stage, and waits for its port."""
        process = self.spawn(command, self._log)
        self._servers.append(process)
        if port:
            self.wait_until(lambda: _listening(port), f"port {port}")
        return process

    def start_worker(self) -> psutil.Popen:
        return self.start(self.contestant.command("serve"))

    def give_redis_a_core(self) -> None:
        """SLOWLOG is wall time, which counts whatever else runs on Redis's core meanwhile."""
        *others, own = cores = psutil.Process().cpu_affinity()
        self.callback(psutil.Process().cpu_affinity, cores)
        for process in (psutil.Process(), *self._servers):
            process.cpu_affinity([own] if process is self._redis_process else others)

    def slow_down(self, seconds: float) -> float:
        """Delays the requests of processes started from now on. Returns what a PING then gains."""
        port = free_port()
        link = [sys.executable, "-m", "benchmarks.harness.slow_link"]
        self.start([*link, str(port), str(self._port), str(seconds)], port)
        self.plan = self.plan._replace(url=_url(port))
        return _ping_seconds(port) - _ping_seconds(self._port)

    def perform(self, role: str) -> Any:
        """Runs a producer to its end, and returns what it measured."""
        with tempfile.TemporaryFile("w+") as output:
            process = self.spawn(self.contestant.command(role), output)
            patience = PATIENCE + self.plan.seconds + 20 * self.plan.jobs / self.contestant.pace
            self.wait_until(lambda: process.poll() is not None, role, patience)
            if process.returncode:
                raise self.failure(f"{role} exited with code {process.returncode}")
            output.seek(0)
            return json.load(output)

    def snapshot(self) -> bytes:
        self.redis.save()
        return (self._folder / "dump.rdb").read_bytes()

    def spawn(self, command: list[str], output: IO[str] | int) -> psutil.Popen:
        # Nothing else is inherited: a variable such as CELERY_BROKER_URL would override the URL.
        environment = {
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "REDIS_URL": self.plan.url,
            VARIABLE: json.dumps(self.plan._asdict()),
        }
        process = psutil.Popen(
            command,
            cwd=ROOT,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=self._log,
            start_new_session=True,
        )
        self.callback(_kill, process)
        return process

    def wait_until(self, ready: Callable[[], Any], what: str, patience: float = PATIENCE) -> None:
        end = time.monotonic() + patience
        while not ready():
            if any(server.poll() is not None for server in self._servers):
                raise self.failure(f"a process exited while waiting for {what}")
            if time.monotonic() > end:
                raise self.failure(f"waited {patience:.0f} s for {what}")
            time.sleep(0.01)

    def failure(self, what: str) -> RunError:
        return RunError(f"{what}\n{self.logged()}".strip())

    def logged(self) -> str:
        """The end of what the stage's processes have written."""
        return Path(self._log.name).read_text()[-2000:].strip()

    def redis_cpu(self) -> float:
        used = self.redis.info("cpu")
        return used["used_cpu_sys"] + used["used_cpu_user"]

    def longest_command_ms(self) -> float:
        """From SLOWLOG, so 0 means that none took a millisecond."""
        return max((entry["duration"] for entry in self.redis.slowlog_get(-1)), default=0) / 1000

    def memory_mb(self, process: psutil.Process) -> float:
        """Resident memory of a process and its children, less the tally."""
        family = [process, *process.children(recursive=True)]
        maps = [region for member in family for region in member.memory_maps()]
        return sum(region.rss for region in maps if region.path != self.plan.tally) / 1e6


def redis_server() -> str:
    beside_python = str(Path(sys.executable).parent)
    path = os.pathsep.join([os.environ["PATH"], beside_python])
    if program := shutil.which("redis-server", path=path):
        return program
    raise RunError("redis-server is not on the PATH")


def _url(port: int) -> str:
    return f"redis://127.0.0.1:{port}/0"


def _ping_seconds(port: int) -> float:
    with Redis.from_url(_url(port)) as redis:
        return statistics.median(timeit.repeat(redis.ping, number=1, repeat=21))


def _kill(process: psutil.Popen) -> None:
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
