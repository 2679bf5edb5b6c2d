"""Whose change it is when a command uses git."""

import shutil

import pytest

from bridge.workspace.file_index import FileIndex
from bridge.workspace.git import git
from tests.harness.trees import Workspace

START = "one\ntwo\nthree\nfour\nfive\n"
THEIRS = START.replace("five", "theirs")
EDIT = "sed -i s/one/pi/ both"


def cloned(folder, setup="true"):
    """A clone whose origin is one commit ahead. `setup` runs in both, before anything is committed or checked out."""
    workspace = Workspace(folder)
    workspace.write({f"../origin/{name}": START for name in ("both", "other", "old/file")})
    workspace.shell(f"""set -e
        cd ../origin; git init -qb main; {setup}; git add -A; git commit -qm start
        cd ../project; git init -qb main; {setup}; rm -f .gitattributes
        git remote add origin ../origin; git pull -q origin main; git branch -qu origin/main
        cd ../origin; sed -i s/five/theirs/ both; git mv old new; ln -s both link; git add -A; git commit -qm theirs
        cd ../project; git fetch -q""")
    return workspace


@pytest.fixture
def workspace(tmp_path):
    return cloned(tmp_path)


def texts(found):
    return {name: tuple(entry and entry.data.decode() for entry in (d.before, d.after)) for name, d in found.items()}


@pytest.mark.parametrize(
    "command",
    [
        "git pull",
        "git checkout origin/main",
        "git switch -c topic origin/main",
        "git rebase origin/main",
        "git merge --no-ff -m merge origin/main",
        "git reset --hard origin/main",
    ],
)
def test_what_a_checkout_brings_is_not_the_command_s(workspace, command):
    found, report = workspace.run(f"{command}; echo pi > other")
    assert texts(found) == {"other": (START, "pi\n")}
    assert report.uncovered == [] and report.remarks[0].startswith("HEAD moved from ")


@pytest.mark.parametrize(
    "command",
    [
        f"git pull; {EDIT}",
        f"git pull; {EDIT}; git commit -am pi",
        f"{EDIT}; git commit -am pi; git pull --rebase",
        f"{EDIT}; git commit -am pi; git pull --no-rebase --no-edit",
        f"{EDIT}; git stash; git pull; git stash pop",
    ],
)
def test_of_a_file_that_was_pulled_and_edited_only_the_edit_is_the_command_s(workspace, command):
    assert texts(workspace.run(command)[0]) == {"both": (THEIRS, THEIRS.replace("one", "pi"))}


def test_a_chmod_of_a_pulled_file_is_the_command_s(workspace):
    (difference,) = workspace.run("git pull; chmod +x both")[0].values()
    assert difference.before == difference.after._replace(mode=difference.after.mode & 0o666)


@pytest.mark.parametrize("start", ["true", "git checkout -b topic", "git reset --soft HEAD~", "git reset HEAD~"])
def test_what_was_written_and_committed_is_the_command_s(workspace, start):
    workspace.shell("git pull")
    found, _ = workspace.run(f"{start}; {EDIT}; git add -A; git commit -m pi")
    assert texts(found) == {"both": (THEIRS, THEIRS.replace("one", "pi"))}


@pytest.mark.parametrize(
    "command", ["git reset --hard", "git reset --hard origin/main", "git checkout -- both", "git stash; git pull"]
)
def test_uncommitted_work_that_git_destroyed_is_the_command_s(workspace, command):
    mine = START.replace("one", "mine")
    workspace.write({"both": mine})
    found, _ = workspace.run(command)
    assert list(found) == ["both"] and found["both"].before.data.decode() == mine


def test_uncommitted_work_that_was_carried_over_a_pull_is_nobody_s_change(workspace):
    workspace.write({"both": START.replace("one", "mine")})
    assert workspace.run("git pull --rebase --autostash")[0] == {}


def test_a_pull_with_autocrlf(tmp_path):
    found, _ = cloned(tmp_path, "git config core.autocrlf true").run(f"git pull; {EDIT}")
    theirs = THEIRS.replace("\n", "\r\n")
    assert texts(found) == {"both": (theirs, theirs.replace("one", "pi"))}


def test_a_pull_of_files_that_a_filter_changes(tmp_path):
    setup = """echo 'both filter=rot' > .gitattributes
        git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge 'tr a-z n-za-m'"""
    assert cloned(tmp_path, setup).run("git pull")[0] == {}


def test_a_pull_in_a_nested_repository_and_above_the_workspace(workspace):
    workspace.shell("git clone -q . nested; git pull")
    found, report = workspace.run("git -C nested pull")
    assert found == {} and " in nested." in report.remarks[0]
    workspace.shell("cd ../origin; echo more >> new/file; git commit -qam more")
    workspace.root /= "new"
    workspace.snapshots = type(workspace.snapshots)(workspace.root, workspace.state)
    assert workspace.run("git pull")[0] == {}


def test_the_first_pull_into_an_empty_repository(workspace):
    shutil.rmtree(workspace.root)
    workspace.root.mkdir()
    workspace.shell("git init -q")
    assert workspace.run("git pull ../origin main")[0] == {}


def test_staging_is_remarked_on_and_a_refresh_of_the_index_is_not(workspace):
    assert workspace.run("touch both; git status")[1].remarks == []
    assert workspace.run("git mv both moved")[1].remarks == [
        "What is staged changed. Undo leaves git's index as it is."
    ]


def test_looking_for_staged_renames_runs_no_filter(workspace):
    workspace.shell("""echo '* filter=f' > .git/info/attributes; git mv both moved; echo more >> moved; git add moved
        git config filter.f.clean 'touch ../ran; cat'; touch -d 2000-01-01 .git/index""")
    assert git(workspace.root, "diff-index", "--cached", "-M", "--name-status", "HEAD").startswith(b"R0")
    assert not (workspace.folder / "ran").exists()


async def test_no_program_that_the_repository_configures_is_run(workspace):
    program, ran = workspace.folder / "program", workspace.folder / "ran"
    workspace.write({program: f'#!/bin/sh\necho "$0 $*" >> {ran}\nexit 1\n'})
    keys = "filter.f.clean filter.f.smudge diff.f.textconv diff.external core.fsmonitor core.pager gpg.program"
    workspace.shell(f"""set -e; chmod +x {program}
        git cat-file commit origin/main | sed '/^committer/a gpgsig -----BEGIN PGP SIGNATURE-----' > ../signed
        git branch signed $(git hash-object -wt commit ../signed)
        cp .git/config ../plain
        for key in {keys} remote.origin.uploadpack; do git config $key {program}; done
        git config log.showSignature true; git config remote.origin.promisor true; cp .git/config ../hostile
        echo 'other filter=f diff=f' > .git/info/attributes; touch other""")
    hooks = "post-index-change reference-transaction"
    # The blob goes missing, so that git would like to fetch it.
    found, _ = workspace.run(f"""set -e; cp ../plain .git/config; git checkout signed; {EDIT}; echo pi > other
        rm .git/objects/$(git rev-parse HEAD:both | sed 's,..,&/,')
        for hook in {hooks}; do cp {program} .git/hooks/$hook; done; cp ../hostile .git/config""")
    assert set(found) == {"both", "other"}
    assert await FileIndex(workspace.root).search("both", 1) == ["both"]
    assert not ran.exists()
    workspace.shell("git status; true")
    assert ran.exists()
