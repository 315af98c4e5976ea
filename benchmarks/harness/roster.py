"""The contestants, and the environment that each runs in."""

import shutil
import subprocess
import sys
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from wurk_async.model.version import VERSION

ROOT = Path(__file__).parents[2]
CONTESTANTS = ROOT / "benchmarks" / "contestants"
CACHE = ROOT / ".tools" / "benchmarks"
FOR_EVERY_PEER = ["uvloop", "hiredis", "pydantic"]


class RunError(Exception):
    """A contestant could not be installed, or its run gave no valid figure."""


@dataclass(frozen=True)
class Contestant:
    name: str
    title: str
    pace: int
    kind: Literal["ours", "python", "ruby", "yardstick"] = "python"
    install: list[str] = field(default_factory=list)
    crash: str = ""
    cannot: dict[str, str] = field(default_factory=dict)

    @property
    def python(self) -> str:
        """Ours has its own environment too: redis-py imports more beside the development tools."""
        return str(CACHE / (self.name if self.install else "wurk") / "bin" / "python")

    def command(self, role: str) -> list[str]:
        if self.kind == "ruby":
            return ["ruby", str(CONTESTANTS / f"{self.name}.rb"), role]
        return [self.python, "-m", "benchmarks.inside", self.name, role]

    def prepare(self) -> str:
        """Installs the contestant if need be, and returns its version."""
        if self.kind == "ruby":
            if not shutil.which("sidekiq"):
                raise RunError("not installed: apt-get install ruby-sidekiq ruby-hiredis")
            return _output("ruby", "-rsidekiq/version", "-e", "puts Sidekiq::VERSION")
        # Our own code is imported from the checkout, so only what it depends on is installed.
        project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
        wanted = [*(self.install or project["dependencies"]), *FOR_EVERY_PEER]
        receipt = Path(self.python).parents[1] / "installed.txt"
        if not receipt.exists() or receipt.read_text().splitlines() != wanted:
            print(f"Installing {self.title}", file=sys.stderr)
            _output(sys.executable, "-m", "venv", "--clear", str(receipt.parent))
            _output(self.python, "-m", "pip", "install", "--quiet", *wanted)
            receipt.write_text("\n".join(wanted))
        if self.kind == "yardstick":
            return _output(self.python, "-c", "import redis; print(redis.__version__)")
        return self.install[0].partition("==")[2] if self.install else VERSION


def _output(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RunError(f"{' '.join(command)} failed: {done.stderr.strip()[-500:]}")
    return done.stdout.strip()


ROSTER = {
    name: Contestant(name, **entry)
    for name, entry in tomllib.loads((CONTESTANTS / "roster.toml").read_text()).items()
}
WURK = ROSTER["wurk"]
