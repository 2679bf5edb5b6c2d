"""Orders of events in which a write was lost or doubled, and what is read on the event loop."""

import asyncio
import contextlib
import sys
import threading

import pytest

from bridge.base.errors import Refusal
from bridge.base.limits import MIB
from bridge.workspace import reports
from bridge.workspace.documents import Documents
from bridge.workspace.files import Files
from bridge.workspace.positions import Range
from tests.harness.simulation import NoJournal, World

TEXT = "one\ntwo\nthree\nfour\nfive\n"


@pytest.fixture(params=[True, False], ids=["saves", "cannot save"])
def world(tmp_path, request):
    with contextlib.closing(World(tmp_path / "a.txt", TEXT, can_save=request.param)) as made:
        made.open()
        made.finish()
        yield made


@pytest.fixture
def large(monkeypatch):
    """Every file is read after its notification, as a large one is."""
    monkeypatch.setattr(reports, "READ_AT_ONCE_BYTES", 0)


def pi_edits(world, old, new):
    world.finish(world.replace(old, new))
    world.finish(world.files.write_unsaved_edits())


def run_until(world, condition):
    while not condition():
        assert world.step()


async def test_a_30_mb_file_is_not_read_on_the_event_loop(tmp_path):
    path, text = tmp_path / "large.txt", ("x" * 1023 + "\n") * (30 * MIB // 1024)
    path.write_text(text)
    readers, name = [], str(path)

    def watch(event, arguments):
        if event == "open" and str(arguments[0]) == name and arguments[1] == "r":
            readers.append(threading.current_thread())

    sys.addaudithook(watch)
    documents = Documents()
    files = Files(documents, None, NoJournal(), print)
    documents.opened(path.as_uri(), 1, text)
    assert await files.last_saved(path) == text.encode()
    documents.changed(path.as_uri(), 2, [(Range.of_lines(0, 0), "saved\n")])
    await asyncio.to_thread(path.write_text, "saved\n" + text)
    documents.saved(path.as_uri())
    assert await files.last_saved(path) == b"saved\n" + text.encode()
    await asyncio.to_thread(path.write_text, "reloaded\n" + text)
    documents.changed(path.as_uri(), 3, [(Range.of_lines(0, 1), "reloaded\n")])
    assert await files.last_saved(path) == b"reloaded\n" + text.encode()
    assert readers and threading.current_thread() not in readers


def test_a_formatter_writes_between_the_save_and_its_notification(world):
    world.buffer.type("one", "=1")
    world.write_buffer()
    world.write(world.disk.replace("one=1", "one = 1"))
    world.report_save()
    pi_edits(world, "five", "5")
    assert world.disk == world.buffer.text == "one = 1\ntwo\nthree\nfour\n5\n"


def test_typing_and_a_formatter_both_come_between_the_save_and_its_notification(world):
    world.buffer.type("one", "=1")
    world.write_buffer()
    world.buffer.type("three", " typed")
    world.write(world.disk.replace("one=1", "one = 1"))
    world.report_save()
    pi_edits(world, "five", "5")
    assert world.disk == "one = 1\ntwo\nthree typed\nfour\n5\n"


def test_a_write_between_a_save_s_notification_and_the_read_is_merged(world, large):
    world.buffer.type("one", " typed")
    world.save_buffer()
    world.deliver()
    world.write(world.disk + "six\n")
    pi_edits(world, "three", "3")
    assert world.disk == "one typed\ntwo\n3\nfour\nfive\nsix\n"


def test_a_checkout_between_a_save_s_notification_and_the_read_is_not_saved_over(world, large):
    world.buffer.type("one", " typed")
    world.save_buffer()
    world.deliver()
    world.write(TEXT)
    world.buffer.type("five", " unsaved")
    with pytest.raises(Refusal, match="save or reload"):
        pi_edits(world, "three", "3")
    assert world.disk == TEXT and "five unsaved" in world.buffer.text


def test_a_write_between_opening_and_the_read_is_not_saved_over(world, large):
    world.buffer.close()
    world.open().type("one", " unsaved")
    world.deliver()
    world.write(TEXT + "six\n")
    with pytest.raises(Refusal, match="save or reload"):
        pi_edits(world, "three", "3")
    assert world.disk == TEXT + "six\n"


def test_text_that_the_editor_encodes_as_it_saves_is_not_taken_for_a_formatter_s(world):
    world.buffer.type("one", " 日本語")
    world.write(world.buffer.text.encode("iso-2022-jp").decode())
    world.report_save()
    assert world.finish(world.files.read_text(world.path)).decode() == TEXT.replace("one", "one 日本語")


def test_a_save_that_is_not_reported_yet_is_not_merged_back_into_the_buffer(world):
    world.buffer.type("two\n", "saved\n")
    world.write_buffer()
    world.buffer.replace("saved\n", "")
    world.buffer.type("one", " typed")
    pi_edits(world, "five", "5")
    assert world.disk == "one typed\ntwo\nthree\nfour\n5\n"


def test_a_reload_is_noticed_even_if_the_user_typed_before_it(world):
    world.write(TEXT + "six\n")
    world.buffer.type("one", " discarded")
    world.buffer.replace(world.buffer.text, world.disk)
    world.buffer.saved_text = world.disk
    world.buffer.replace("six\n", "")
    pi_edits(world, "three", "3")
    assert world.disk == "one\ntwo\n3\nfour\nfive\n"


@pytest.mark.parametrize("is_reopened", [False, True])
def test_a_buffer_is_closed_while_the_bridge_writes_it(world, is_reopened):
    world.buffer.type("five", " typed")
    world.write(TEXT.replace("two", "2"))
    world.finish(world.files.merge_disk_changes())
    world.write(world.disk.replace("2", "too"))
    edit = world.start(world.replace("too\n", "too\nnew\n"))
    run_until(world, lambda: "new" in world.disk)
    world.buffer.close()
    if is_reopened:
        world.open()
    world.finish()
    assert edit.result() and world.disk == "one\ntoo\nnew\nthree\nfour\nfive typed\n"
