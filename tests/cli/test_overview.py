"""The commands that look at a running system, and those that steer it."""

import re

from tests.support.jobs import push, queued
from tests.support.waiting import until_sync
from wurk_async.model.version import VERSION

SHOP = """
import asyncio, sys
from wurk_async import Concurrency, Wurk

app = Wurk(prefix="shop:")

@app.task(name="Wait", limit=Concurrency(1))
async def wait(label):
    await asyncio.sleep(600)

@app.task(name="Fan")
async def fan():
    async with app.batch(description="the fan"):
        await wait.override(job_id="first").enqueue("one")
        await wait.enqueue("two")

app.cron("0 0 1 1 *", fan, name="new year")
"""


def test_a_running_system_is_seen_and_steered(spawn, wurk):
    spawn.write("shop.py", SHOP)
    spawn.wurk("shop:app")
    wurk("enqueue", "shop:app", "Fan")
    until_sync(lambda: re.search(r'first +Wait +"one"', wurk("workers", "shop:app", "--jobs")), 30)
    assert re.search(r"running +1/20 +default", wurk("workers", "--app", "shop:app"))
    assert "peak memory" in wurk("workers", "shop:app").lower()
    assert re.search(r"running +1\n", wurk("stats", "shop:app"))
    assert re.search(r"new year +Fan .* in \d", wurk("cron", "--prefix", "shop:"))
    assert re.search(r"1/1 +1", wurk("limits", "shop:app"))
    assert re.search(r"held +1\n", wurk("stats", "shop:app"))
    assert "Limits hold back 1 job " in wurk("queues", "shop:app")
    assert re.search(r"the fan +running +2", wurk("batches", "shop:app"))
    assert wurk("cancel", "shop:app", "first", "--json") == [{"id": "first", "cancelled": True}]
    until_sync(lambda: '"two"' in wurk("workers", "shop:app", "--jobs"), 30)
    until_sync(lambda: "processed" in wurk("stats", "shop:app", "--history", 60), 30)


def test_a_queue_may_be_named_like_an_app(db, wurk):
    assert "is that the name?" in wurk("pause", "mail:high")
    assert db.smembers("paused") == {b"mail:high"}


def test_clearing_needs_a_yes(db, wurk):
    push(db, "T")
    assert "pass --yes" in wurk("clear", "default", code=1)
    assert len(queued(db)) == 1
    assert wurk("clear", "default", "--yes") == "Deleted 1 job.\n"
    assert queued(db) == []


def test_help_lists_every_command(wurk):
    assert re.search(r"dead +List, group", wurk("--help"))


def test_the_version_is_known_without_an_installation(spawn):
    uninstalled = "import importlib.metadata as m; m.version = m.distribution = None"
    program = spawn("-c", f"{uninstalled}; from wurk_async.cli import main; main()", "--version")
    assert (program.wait(), program.output) == (0, f"wurk, version {VERSION}\n")


def test_a_look_at_the_queues_imports_only_what_it_needs(spawn, db):
    db.sadd("shop:queues", "mail")
    spawn.write("shop.py", SHOP + "import atexit; atexit.register(lambda: print(*sys.modules))")
    command = spawn.wurk("queues", "shop:app")
    assert command.wait() == 0
    loaded = set(command.output.splitlines()[-1].split())
    assert "wurk_async.cli.table" in loaded
    assert not loaded & {"rich.console", "wurk_async.admin.job_set", "wurk_async.admin.set_views"}


def test_a_worker_imports_no_other_command(spawn):
    spawn.write("shop.py", SHOP + "import atexit; atexit.register(lambda: print(*sys.modules))")
    worker = spawn.wurk("shop:app", "--burst")
    assert worker.wait() == 0
    loaded = set(worker.output.splitlines()[-1].split())
    assert "wurk_async.cli.worker" in loaded
    assert not loaded & {"rich", "watchfiles", "wurk_async.admin", "wurk_async.cli.command"}
