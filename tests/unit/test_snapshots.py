"""Snapshots on a real disk: what they cover, what they find, and what they survive."""

import contextlib
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
import zlib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bridge.base.errors import Refusal
from bridge.base.limits import FILE_BYTES
from bridge.workspace.snapshots import listing, scan
from bridge.workspace.snapshots.coverage import Limits
from bridge.workspace.snapshots.report import Reason, Report
from bridge.workspace.snapshots.workspace import Snapshots
from bridge.workspace.snapshots.writes import Write
from tests.harness.trees import Workspace, next_tick, tree

TAG = "Signature: 8a477f597d28d172789f06886806bc55\n"


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path)


def omitted(workspace, snapshot):
    return {str(path.relative_to(workspace.root)): reason for path, reason in snapshot.omissions()}


def database(workspace):
    (file,) = workspace.state.rglob("store.sqlite3")
    return file


def sql(workspace, statement, *values):
    with contextlib.closing(sqlite3.connect(database(workspace))) as db, db:
        return db.execute(statement, values).fetchall()


NAMES = st.sampled_from(["a", "A", "b", "d", "d/a", "d/e", "d/e/a", "'-é \n*'", "$(printf '\\377')"])
COMMANDS = st.one_of(
    st.builds("echo {} > ./{}".format, st.integers(0, 3), NAMES),
    st.builds("sed -i s/1/2/ ./{}".format, NAMES),
    st.builds("mkdir -p ./{}".format, NAMES),
    st.builds("rm -rf ./{}".format, NAMES),
    st.builds("chmod {} ./{}".format, st.sampled_from(["700", "755"]), NAMES),
    st.builds("{} ./{} ./{}".format, st.sampled_from(["mv", "cp -R", "cp -a", "ln", "ln -s"]), NAMES, NAMES),
)
SCRIPTS = st.lists(COMMANDS, min_size=1, max_size=8).map(lambda commands: "; ".join([*commands, "true"]))


@settings(max_examples=settings().max_examples // 5)
@given(st.lists(SCRIPTS, min_size=2, max_size=4))
def test_taking_back_the_differences_gives_the_earlier_tree(scripts):
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace(Path(folder))
        workspace.write({"a": "1\n", "d/a": "1\n", "d/e/a": "3\n"})
        for script in scripts:
            before = tree(workspace.root)
            differences, report = workspace.run(script)
            assert report.uncovered == []
            state = tree(workspace.root)
            for name, difference in reversed(differences.items()):
                assert state.pop(name, None) == difference.after
                if difference.before:
                    state[name] = difference.before
                if difference.renamed_from:
                    assert differences[str(difference.renamed_from.relative_to(workspace.root))].after is None
            assert state == before


def test_renames_are_told_from_a_new_file_that_got_a_deleted_one_s_inode(workspace):
    workspace.write({"readme": "1", "src/a": "2", "old": "3", "edited": "4"})
    found, _ = workspace.run("mv readme README; mv src lib; rm old; echo 3 > new; mv edited e; echo more >> e")
    renames = {name: d.renamed_from.name for name, d in found.items() if d.renamed_from}
    assert renames == {"README": "readme", "lib": "src", "lib/a": "a", "e": "edited"}
    # Where case is ignored, the old name must be gone before the new one comes.
    assert list(found) == ["src/a", "src", "readme", "old", "edited", "README", "e", "lib", "new", "lib/a"]


@pytest.mark.parametrize(
    "command",
    [
        "mv ../outside/notes here",
        "mv ../outside/notes here; echo more >> here",
        "mv ../outside here; sed -i s/only/one/ here/notes",
        "cp -a ../outside here; rm -r ../outside",  # What mv does between two disks.
        "mv ../outside/equal here",
        "mv node_modules/patched.js here",
        "mv node_modules here",
        "mv large here; truncate -s 5 here",
    ],
)
def test_what_is_moved_in_from_an_uncovered_place_is_no_new_file(workspace, command):
    workspace.write({"a": "same", "../outside/equal": "same", "../outside/notes": "only copy", "large": "x"})
    workspace.write({"node_modules/patched.js": "patched"})
    os.truncate(workspace.root / "large", FILE_BYTES + 1)
    found, report = workspace.run(command)
    assert found == {}
    assert any("changes to here" in text and Reason.MOVED_IN.value in text for text in report.uncovered)


def test_a_file_that_another_was_moved_onto_is_kept(workspace):
    workspace.write({"a": "mine", "../other": "other"})
    found, report = workspace.run("mv ../other a")
    assert (found["a"].before.data, found["a"].after.data) == (b"mine", b"other")
    assert "moved onto a" in report.remarks[0]


def test_a_snapshot_says_what_it_does_not_cover(workspace):
    workspace.write({".gitignore": "dist/\nbuild/\n.env\n", ".env": "key", "dist/out.js": "", "out/mine.txt": ""})
    workspace.write({"build/script.py": "", "fixtures/node_modules/a.js": "", "node_modules/b.js": "", "large": ""})
    workspace.write({"tagged/CACHEDIR.TAG": TAG, "untagged/CACHEDIR.TAG": "no signature"})
    workspace.shell("git init -q; git add -f build fixtures; mkfifo pipe")
    os.truncate(workspace.root / "large", FILE_BYTES + 1)
    snapshot = workspace.snapshots.take({})
    caches = dict.fromkeys(["dist", "node_modules", "tagged"], Reason.CACHE)
    assert (
        omitted(workspace, snapshot) == {".git": Reason.HISTORY, "large": Reason.LARGE, "pipe": Reason.SPECIAL} | caches
    )
    covered = [".env", "build/script.py", "fixtures/node_modules/a.js", "out/mine.txt", "new/file"]
    others = ["dist/out.js", "large", ".git/config", "new/__pycache__/a.pyc", "../outside"]
    assert [name for name in covered + others if snapshot.covers((workspace.root / name).resolve())] == covered


def test_changes_that_are_not_covered_are_reported(workspace):
    workspace.write({"large": "", "grows": "small", "node_modules/a": "", "nested/.git/HEAD": "", "nested/a": "a"})
    os.truncate(workspace.root / "large", FILE_BYTES + 1)
    command = "echo > large; truncate -s 40M grows; rm -r node_modules nested; mkfifo pipe; mkdir -p d/__pycache__"
    found, report = workspace.run(command)
    assert {name: d.before.data for name, d in found.items()} == {"grows": b"small", "nested/a": b"a", "nested": b""}
    assert sorted(report.uncovered) == [
        "Undo does not cover the changes to grows, large (larger than 32 MiB).",
        "Undo does not cover the changes to nested/.git (a repository's own data).",
        "Undo does not cover the changes to node_modules (caches and build output).",
        "Undo does not cover the changes to pipe (neither a file, a folder nor a link).",
    ]
    assert report.remarks == ["Undo leaves caches, build output and repositories as they are: d/__pycache__."]


def test_a_command_cannot_hide_a_folder_by_tagging_it(workspace):
    workspace.write({"src/a": "1"})
    found, _ = workspace.run(f"echo '{TAG}' > src/CACHEDIR.TAG; echo 2 > src/a")
    assert found["src/a"].before.data == b"1"


def test_a_write_in_the_same_tick_as_the_snapshot_is_found(workspace, monkeypatch):
    """The file system is made to round its times down to a second that never ends."""
    second = (time.time_ns() // 10**9 + 3600) * 10**9

    def coarse(entry):
        return os.stat_result(entry.stat(follow_symlinks=False), {"st_mtime_ns": second, "st_ctime_ns": second})

    monkeypatch.setattr(listing, "link_status", coarse)
    workspace.write({"a": "1\n"})
    workspace.snapshots.prepare()
    workspace.write({"a": "2\n"})
    found, _ = workspace.run("echo 3 > a")
    assert (found["a"].before.data, found["a"].after.data) == (b"2\n", b"3\n")


def test_a_rewrite_that_keeps_size_and_time_is_found(workspace):
    workspace.write({"a": "1\n"})
    workspace.wait_until_not_racy()
    found, _ = workspace.run("touch -r a ../time; echo 2 > a; touch -r ../time a")
    assert list(found) == ["a"]


def test_unreadable_files_and_folders_as_a_user_who_is_not_root(workspace):
    workspace.write({"secret": "1", "closed/a": "2", "open": "3"})
    workspace.shell("chmod 0 secret closed")
    script = """
import os, sys, pathlib
from bridge.workspace.snapshots.report import Report
from bridge.workspace.snapshots.workspace import Snapshots
from bridge.workspace.snapshots.writes import Write
root, state = map(pathlib.Path, sys.argv[1:])
snapshot, report = Snapshots(root, state).take({}), Report()
print(sorted((path.name, reason.name) for path, reason in snapshot.omissions()))
os.chmod(root / "open", 0), os.unlink(root / "secret")
print([(d.path.name, d.after.mode, d.after.data) for d in snapshot.differences(report)], report.uncovered)
"""
    # Root keeps its identity, and gives up the right to ignore permissions.
    limited = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.getuid() == 0 else []
    output = subprocess.check_output(
        [*limited, sys.executable, "-c", script, workspace.root, workspace.state], text=True
    )
    assert output.splitlines() == [
        "[('closed', 'UNREADABLE'), ('secret', 'UNREADABLE')]",
        "[('open', 0, b'3')] ['Undo does not cover the changes to secret (not readable).']",
    ]


def test_the_state_folder_can_be_in_the_workspace(tmp_path):
    workspace = Workspace(tmp_path, state="project/.state")
    found, report = workspace.run("echo > a; echo > .state/journal")
    assert (list(found), report.uncovered, report.remarks) == (["a"], [], [])


def test_in_the_home_folder_programs_data_is_left_out(workspace, monkeypatch):
    monkeypatch.setenv("HOME", str(workspace.root))
    workspace.write({".ssh/key": "", ".bashrc": "", "notes/.hidden/a": ""} | {f"photos/{n}": "" for n in range(2001)})
    snapshot = Snapshots(workspace.root, workspace.state).take({})
    assert omitted(workspace, snapshot) == {".ssh": Reason.PRIVATE, "photos": Reason.NO_ROOM}


def test_in_a_huge_folder_the_source_is_covered_before_the_data(tmp_path):
    workspace = Workspace(tmp_path, limits=Limits(entries=100, room=(1000, 100_000, 0)))
    workspace.write({f"data/{n}/{m}": "" for n in range(20) for m in range(10)})
    workspace.write({"a.png": "1" * 90_000, "b.png": "2" * 90_000, "src/deep/er/main.py": "code"})
    missing = omitted(workspace, workspace.snapshots.take({}))
    assert set(missing.values()) == {Reason.NO_ROOM}
    assert len(missing) == 14 and all(name == "b.png" or name.startswith("data/") for name in missing)
    found, report = workspace.run("echo > src/deep/er/main.py; echo > b.png; rm data/9/0")
    assert list(found) == ["src/deep/er/main.py"]
    assert "b.png, data/9 (past the limits" in report.uncovered[0] and "and 7 more" in report.uncovered[1]
    workspace.shell("rm -r data/1?")
    assert set(omitted(workspace, workspace.snapshots.take({}))) == {"data/8", "data/9"}


def test_past_the_limit_of_new_files_what_was_there_is_still_kept(tmp_path):
    workspace = Workspace(tmp_path, limits=Limits(new_entries=2))
    workspace.write({"z": "mine"})
    found, report = workspace.run("touch a b c; echo > z")
    assert list(found) == ["a", "b", "z"] and "changes to c (past" in report.uncovered[0]


@pytest.mark.parametrize(
    ("write", "end", "expected"),
    [
        (Write("a b c", "mine b c"), "mine b c", None),
        (Write("a b c", "mine b c"), "mine b pi", "mine b c"),
        (Write("a b c", "mine b c"), "a b c", "mine b c"),
        (Write("a b pi", "mine b pi"), "mine b pi", "mine b c"),
        (Write("a b pi", "a b pi"), "a b pi", None),
        (Write("a b pi", "a b mine"), "a b mine", Reason.OVERWRITTEN),
        (Write("a b c", "unsaved b c", is_on_disk=False), "a b c", None),
    ],
)
def test_what_someone_else_wrote_meanwhile_is_taken_out(workspace, write, end, expected):
    def lines(text):
        return text.replace(" ", "\n").encode() + b"\n"

    workspace.write({"file": lines("a b c")})
    snapshot, report = workspace.snapshots.take({}), Report()
    workspace.write({"file": lines(end), "new/file": "mine"})
    write = write._replace(base=lines(write.base), result=lines(write.result))
    written = {workspace.root / "file": [write], workspace.root / "new/file": [Write(None, b"mine")]}
    found = [(d.before.data, d.after.data) for d in snapshot.differences(report, written)]
    assert found == ([(lines(expected), lines(end))] if isinstance(expected, str) else [])
    assert len(report.uncovered) == (expected is Reason.OVERWRITTEN)


def test_another_server_reads_only_what_changed_and_both_snapshots_hold(workspace, monkeypatch):
    workspace.write({"a": "1", "b": "x" * 100_000})
    workspace.wait_until_not_racy()
    first = workspace.snapshots.take({})
    workspace.write({"a": "2"})
    read = []
    monkeypatch.setattr(scan, "read_content", lambda *both: read.append(both[0]) or listing.read_content(*both))
    second = Snapshots(workspace.root, workspace.state).take({})
    assert read == [str(workspace.root / "a")]
    workspace.write({"a": "3"})
    workspace.snapshots.prepare()
    assert [d.before.data for snapshot in (first, second) for d in snapshot.differences(Report())] == [b"1", b"2"]
    first.discard()
    second.discard()
    workspace.snapshots.prepare()
    ((count, size),) = sql(workspace, "SELECT count(*), sum(length(data)) FROM blobs")
    assert count == 2 and size < 1000


def test_all_that_is_stored_is_private(workspace):
    workspace.write({"a": "1"})
    workspace.snapshots.take({})
    assert [path for path in workspace.state.rglob("*") if path.stat().st_mode & 0o077] == []


def test_a_damaged_copy_is_never_handed_out_and_is_made_again(workspace):
    workspace.write({"a": "1", "twin": "1"})
    workspace.wait_until_not_racy()
    workspace.snapshots.prepare()
    sql(workspace, "UPDATE blobs SET data = ?", zlib.compress(b"wrong"))
    found, report = workspace.run("echo 2 > a")
    assert found == {} and "a (damaged" in report.uncovered[0]
    assert workspace.run("rm twin")[0]["twin"].before.data == b"1"


def test_a_damaged_store_is_begun_again_and_its_snapshots_refuse(workspace):
    workspace.write({"a": "1"})
    earlier = workspace.snapshots.take({})
    database(workspace).write_bytes(b"rubbish" * 1000)
    assert workspace.run("rm a")[0]["a"].before.data == b"1"
    with pytest.raises(Refusal, match="deleted"):
        list(earlier.differences(Report()))


@pytest.mark.parametrize("fault", ["kill", "full disk"])
def test_a_first_snapshot_that_is_cut_short_is_finished_by_the_next(workspace, fault):
    workspace.write({f"d{n % 3}/{n}": os.urandom(50_000) for n in range(60)})
    before = tree(workspace.root)
    script = """
import itertools, os, pathlib, resource, signal, sys
from bridge.workspace.snapshots import scan, store, workspace
store._BYTES_PER_COMMIT, read, count = 200_000, scan.read_content, itertools.count()
if sys.argv[3] == "kill":
    scan.read_content = lambda *both: read(*both) if next(count) < 30 else os.kill(os.getpid(), signal.SIGKILL)
else:
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_500_000, 1_500_000))
workspace.Snapshots(*map(pathlib.Path, sys.argv[1:3])).prepare()
"""
    done = subprocess.run([sys.executable, "-c", script, workspace.root, workspace.state, fault], capture_output=True)
    assert done.returncode == -9 if fault == "kill" else b"Refusal: disk I/O error" in done.stderr
    assert 0 < sql(workspace, "SELECT count(*) FROM blobs")[0][0] < 60
    found, _ = workspace.run("rm -r d?")
    assert {name: difference.before for name, difference in found.items()} == before


def test_stopping_ends_the_wait_for_another_server_s_scan(workspace, monkeypatch):
    workspace.write({"a": "1"})
    other, reading, go = Snapshots(workspace.root, workspace.state), threading.Event(), threading.Event()
    monkeypatch.setattr(scan, "read_content", lambda *_: reading.set() or (go.wait() and b""))
    thread = threading.Thread(target=other.prepare)
    thread.start()
    reading.wait()
    threading.Timer(0, workspace.snapshots.stop).start()
    with pytest.raises(Refusal, match="exiting"):
        workspace.snapshots.take({})
    go.set()
    thread.join()


def test_a_snapshot_is_another_server_s_only_once_its_own_has_gone(workspace):
    workspace.write({"a": "1"})
    snapshot, other = workspace.snapshots.take({"session": "s"}), Snapshots(workspace.root, workspace.state)
    workspace.write({"a": "2"})
    assert list(other.interrupted(session="s")) == []
    snapshot.release()
    assert list(other.interrupted(session="another")) == []
    (found,) = other.interrupted(session="s")
    assert [d.before.data for d in found.differences(Report())] == [b"1"]


def test_work_done_long_after_the_server_ended_is_not_the_command_s(workspace):
    workspace.write({"a": "1", "deleted": "2"})
    workspace.snapshots.take({}).release()
    (record,) = workspace.state.rglob("*.json")
    os.utime(record, (0, time.time() - 3600))
    workspace.shell("echo mine > a; echo mine > new; rm deleted")
    (snapshot,), report = workspace.snapshots.interrupted(), Report()
    assert [difference.path.name for difference in snapshot.differences(report)] == ["deleted"]
    assert report.uncovered == ["Undo does not cover the changes to a, new (changed after the server had ended)."]


def test_the_least_recently_used_stores_go_but_none_that_an_undo_needs(tmp_path):
    def use(name):
        (tmp_path / name).mkdir(exist_ok=True)
        (tmp_path / name / "a").write_bytes(os.urandom(1_000_000))
        next_tick(tmp_path)
        return Snapshots(tmp_path / name, tmp_path, limits=Limits(all_stores_bytes=3_600_000)).take({})

    def stores():
        return {path.parent for path in tmp_path.rglob("store.sqlite3")}

    use("interrupted").release()
    needed = stores()
    use("oldest").discard()
    oldest = stores() - needed
    for name in ("newer", "newest"):
        use(name).discard()
    assert len(stores()) == 3 and needed <= stores() and not oldest & stores()
    for path in tmp_path.glob("snapshots/**/*"):
        os.utime(path, (0, time.time() - 31 * 86400))
    use("later").discard()
    assert len(stores()) == 1


def test_a_snapshot_takes_at_most_half_of_the_free_space(workspace, monkeypatch):
    workspace.write({name: os.urandom(10_000) for name in "abc"})
    usage = shutil.disk_usage(workspace.root)._replace(free=50_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert omitted(workspace, workspace.snapshots.take({})) == {"c": Reason.NO_ROOM}
