import asyncio
import json
import random

import pytest

from tests.support.jobs import drain, leftovers
from wurk_async import Wurk
from wurk_async.admin.views import moment
from wurk_async.store import tally, walks
from wurk_async.worker import coroner


@pytest.fixture
def small_stretches(monkeypatch):
    monkeypatch.setattr(tally, "STRETCH", 20)
    monkeypatch.setattr(tally, "AUDIT_EVERY", 0.01)
    monkeypatch.setattr(walks, "PAGE", 10)


def counts(failures):
    return {(group.task, group.error_class): group.count for group in failures.groups}


async def test_a_group_has_a_sample_with_arguments_and_traceback(app):
    @app.task(name="Divide", retries=0)
    async def divide(by):
        return 1 / by

    await divide.enqueue_many([(0,), (0,), ("x",)])
    await drain(app)
    largest, other = (await app.admin.dead.failures()).groups
    assert (largest.error_class, largest.count, other.count) == ("ZeroDivisionError", 2, 1)
    assert largest.sample.args == [0]
    assert "return 1 / by" in largest.sample.backtrace[-1]


@pytest.mark.parametrize("score", [None, 4e9], ids=["apart", "one score"])
async def test_groups_stay_right_whoever_changes_the_set(app, db, bury, small_stretches, score):
    chance = random.Random(1)
    for turn in range(40):
        if turn % 3 == 2:
            db.zrem("dead", *chance.sample(db.zrange("dead", 0, -1), 3))
            db.zremrangebyrank("dead", 0, chance.randrange(15))
        else:
            bury(chance.randrange(20, 60), chance.choice("AB"), chance.choice("XY"), score=score)
        entries = [(json.loads(raw), at) for raw, at in db.zrange("dead", 0, -1, withscores=True)]
        truth = {}
        for job, at in entries:
            truth.setdefault((job["class"], job["error_class"]), []).append((at, job["jid"]))
        groups = (await app.admin.dead.failures(within=None)).groups
        assert {
            (g.task, g.error_class): (g.count, g.first_at, g.last_at, g.sample.id) for g in groups
        } == {
            group: (len(jobs), moment(jobs[0][0]), moment(jobs[-1][0]), jobs[-1][1])
            for group, jobs in truth.items()
        }
    db.delete("dead")
    assert (await app.admin.dead.failures()).groups == []
    assert db.keys("wurk:tally:*") == []


async def test_a_partial_answer_says_so_and_the_next_goes_on(app, db, bury, small_stretches):
    bury(50, "Old")
    bury(50, "New")
    looks = [await app.admin.dead.failures(within=0) for _ in range(6)]
    assert [(look.covered, look.total) for look in looks[:2]] == [(40, 100), (80, 100)]
    assert counts(looks[0]) == {("New", "OSError"): 40}
    assert [look.complete for look in looks] == [False] * 2 + [True] * 4
    assert leftovers(db) == []


async def test_hurried_looks_finish_the_count_while_jobs_keep_dying(app, bury, small_stretches):
    bury(100)
    for _ in range(8):
        bury(3)
        failures = await app.admin.dead.failures(within=0)
    assert (failures.complete, failures.groups[0].count) == (True, 124)


async def test_a_swap_that_no_stamp_shows_is_found_in_time(app, db, bury, small_stretches):
    raws = bury(60)
    await app.admin.dead.failures(within=None)
    db.zrem("dead", raws[25])
    bury(1, "Swapped", score=4e9 + 25)
    async with asyncio.timeout(30):
        while ("Swapped", "OSError") not in counts(await app.admin.dead.failures()):
            pass


async def test_looks_at_an_unchanged_set_share_one_audit(app, bury, small_stretches, monkeypatch):
    monkeypatch.setattr(tally, "AUDIT_EVERY", 3600)
    bury(100)
    await app.admin.dead.failures(within=None)
    recounts = []
    for _ in range(4):
        await app.admin.dead.failures(progress=lambda *coverage: recounts.append(coverage))
    assert recounts == [(100, 100)]


async def test_a_count_is_saved_in_parts_and_read_whole_while_others_save(
    app, url, db, bury, small_stretches, monkeypatch
):
    monkeypatch.setattr(tally, "PART_BYTES", 16)
    monkeypatch.setattr(tally, "AUDIT_EVERY", 0)
    truth = {(f"Task{number}", "OSError"): 11 for number in range(9)}
    for task, _ in truth:
        bury(11, task)
    await app.admin.dead.failures(within=None)
    assert db.hlen("wurk:tally:parts:dead") > 20
    assert (await app.admin.dead.failures(within=0)).complete

    async def look(times):
        async with Wurk(url) as other:
            return [counts(await other.admin.dead.failures(within=None)) for _ in range(times)]

    assert await asyncio.gather(look(8), look(9), look(10)) == [[truth] * n for n in (8, 9, 10)]


async def test_a_count_saved_in_its_first_form_is_left_alone(app, db, bury, small_stretches):
    bury(50)
    earlier = b'[["-inf~",50,"0123456789ab",1.0,[["Stale","Error",50,1.0,2.0,"2.0~~00"]]]]'
    db.set("wurk:tally:dead", earlier, ex=3600)
    assert counts(await app.admin.dead.failures(within=None)) == {("Mail", "OSError"): 50}
    assert db.get("wurk:tally:dead") == earlier


async def test_workers_have_the_count_ready(app, bury, small_stretches, monkeypatch):
    monkeypatch.setattr(coroner, "_LARGE", 50)
    monkeypatch.setattr(coroner, "_SHIFT", 60)
    bury(100)
    await coroner.Coroner(app.client.sessions.current().home.control).sweep()
    assert (await app.admin.dead.failures(within=0)).complete
