import asyncio
import io
import sys

import pytest

from tests.support.waiting import until
from wurk_async.admin import BulkResult
from wurk_async.cli.output import Output
from wurk_async.cli.progress import Bar


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def screen(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    return Terminal()


async def test_lasting_work_gets_a_bar_and_brief_work_none(screen, monkeypatch):
    monkeypatch.setattr(sys, "stderr", screen)
    with Bar("Brief") as bar:
        bar.advance(1, 2)
    with Bar("Lasting") as bar:
        bar.advance(3, 7)
        await until(lambda: "3/7" in screen.getvalue())
        bar.advance(5, 7)
        await until(lambda: "5/7" in screen.getvalue())
    assert "Lasting" in screen.getvalue()
    assert "Brief" not in screen.getvalue()


async def test_interrupted_bulk_work_says_how_far_it_got(capsys):
    with pytest.raises(asyncio.CancelledError), Output(False).bulk_progress("Retrying") as report:
        report(BulkResult(done=1200))
        raise asyncio.CancelledError
    assert "Stopped after at least 1,200 jobs" in capsys.readouterr().err
