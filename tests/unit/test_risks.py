"""Which reads and writes are asked about at every level that asks at all."""

import pytest

from bridge.changes.credentials import with_credentials
from bridge.tools.writing_risk import OUTSIDE, RUNS_PROGRAMS, WritingRisk
from tests.harness.trees import Workspace


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """Its `folder` is the home folder."""
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("PI_CODING_AGENT_DIR", "XDG_CONFIG_HOME", "XDG_STATE_HOME"):
        monkeypatch.delenv(name, raising=False)
    return Workspace(tmp_path)


def risks_of(names, workspace, risk=None):
    risk = risk or WritingRisk()
    return {name: risk.of((workspace.root / name).resolve(), [workspace.root], workspace.root / name) for name in names}


def test_writes_that_make_programs_run_are_known_by_name_in_any_folder(workspace):
    risky = [".GIT./hooks/pre-commit", ".husky/pre-commit", "a/.envrc", ".nvim.lua", ".vscode/tasks.json", "b/.zshrc"]
    risky.append(".mcp.json")
    expected = dict.fromkeys([*risky, "all.code-workspace", "lefthook-local.yaml"], RUNS_PROGRAMS)
    expected |= {"src/a.py": None, "docs/envrc.md": None, ".gitignore": None, ".env": None, "../elsewhere": OUTSIDE}
    assert risks_of(expected, workspace) == expected


def test_they_are_known_behind_links(workspace):
    workspace.shell("mkdir .git; ln -s ../linked .git/hooks; ln -s scripts/env .envrc; ln -s project/rc ../.bashrc")
    workspace.shell("mkdir api; ln -s ../scripts/api api/.envrc; git init -q sub; git -C sub config core.hooksPath h")
    workspace.shell("mkdir -p sub/h sub/.git/hooks; ln -s ../one sub/h/pre-push; ln -s ../../two sub/.git/hooks/update")
    risky = ["linked/pre-commit", "scripts/env", "rc", "api/.envrc", "sub/h/pre-push", "sub/one", "sub/two"]
    expected = {**dict.fromkeys(risky, RUNS_PROGRAMS), "scripts/other": None, "sub/three": None}
    assert risks_of(expected, workspace) == expected


def test_git_s_hooks_path_and_includes_are_known_as_they_change(workspace):
    names, risk = ["shared.config", "deeper.config", "my hooks/pre-push", "sub/hooks/pre-push"], WritingRisk()
    workspace.shell("git init -q; git init -q sub")
    assert set(risks_of(names, workspace, risk).values()) == {None}
    workspace.shell("git config include.path ../shared.config; git -C sub config core.hooksPath hooks")
    assert list(risks_of(names, workspace, risk).values()) == [RUNS_PROGRAMS, None, None, RUNS_PROGRAMS]
    workspace.write({"shared.config": '[core]\nhooksPath = my hooks\n[includeIf "gitdir:/x"]\npath = deeper.config'})
    assert set(risks_of(names, workspace, risk).values()) == {RUNS_PROGRAMS}


def test_neither_the_home_folder_nor_one_above_it_is_a_workspace(workspace):
    home = workspace.folder
    for root in (home, home.parent, home.parents[-1]):
        assert WritingRisk().of(home / "notes.txt", [root], home / "notes.txt") == OUTSIDE
        assert WritingRisk().of(workspace.root / "a.py", [root, workspace.root], workspace.root / "a.py") is None


def test_which_files_hold_credentials(workspace):
    workspace.shell("mkdir ../keys; ln -s keys ../.ssh; ln -s settings .env.local")
    secret = [".env", "a/.ENV.production", ".env.local", "~/.ssh/work", "~/keys/work", "~/.aws/credentials", "~/.npmrc"]
    secret += ["~/.pi/agent/auth.json", "deploy/id_rsa_work", "/proc/self/environ", "settings", "prod.env", ".env_old"]
    plain = [".env.example", "env.py", ".envrc", "~/.ssh/work.pub", "~/.awsome", "~/.pi/agent/settings.json"]
    assert [name for name in [*secret, *plain] if with_credentials([name], workspace.root)] == secret
