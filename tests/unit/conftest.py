"""The layers on their own: real parts below the one under test, a fake pi, and no editor."""

import asyncio
import logging
import types

import pytest

from bridge.base.deadlines import Deadlines
from bridge.changes.changes import Changes
from bridge.panel.panel import Panel
from bridge.panel.questions import NoDialog
from bridge.pi.pool import Pool
from bridge.tools.commands.jobs import Jobs
from bridge.workspace.documents import Documents
from bridge.workspace.files import Files
from bridge.workspace.journal import Journal
from tests.harness.fake_pi import FakeLauncher


@pytest.fixture
def no_logged_errors(caplog):
    yield
    assert [record.getMessage() for record in caplog.get_records("call") if record.levelno >= logging.ERROR] == []


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(tmp_path / "agent"))
    (tmp_path / "project").mkdir()
    return (tmp_path / "project").resolve()


@pytest.fixture
async def panel(project, no_logged_errors):
    async def no_dialog(_):
        raise NoDialog

    panel = Panel("chat", project, no_dialog, lambda *_: None, lambda: None)
    yield panel
    panel.close()
    await asyncio.sleep(0)


@pytest.fixture
def files(tmp_path):
    editor = types.SimpleNamespace(can_edit=False, can_save=False)
    return Files(Documents(), editor, Journal(lambda: tmp_path), lambda _: None)


@pytest.fixture
async def changes(files, project, panel):
    changes = Changes(files, project, panel, Jobs(panel, Deadlines()), lambda *_: None)
    changes.open_session("session", None, is_stored=False)
    yield changes
    await changes.wait_until_listed()


@pytest.fixture
def deadlines(request):
    """None is ever met, unless a test gives a short one as this fixture's parameter."""
    return Deadlines(quick_command=600, slow_start=600, stop=600)._replace(**getattr(request, "param", {}))


@pytest.fixture
async def pool(deadlines):
    pool = Pool(FakeLauncher(), deadlines=deadlines)
    yield pool
    await pool.close()
