"""The line in which everything waits that is sent to pi."""

import asyncio
import random

import pytest

from bridge.base.errors import Refusal
from bridge.conversation.outbox import Outbox, Stopped
from bridge.conversation.queue import QueuedDraft
from bridge.panel.drafts import Draft


async def may_send(outbox, ticket):
    waiting = asyncio.ensure_future(outbox.wait(ticket))
    await asyncio.sleep(0)
    if waiting.cancel():
        return False
    waiting.result()
    return True


def held_while(outbox, text, reasons):
    return outbox.hold(outbox.join(), QueuedDraft(Draft(text), "followUp"), lambda _: bool(reasons))


@pytest.mark.parametrize("seed", range(20))
async def test_senders_go_in_the_order_they_joined_however_long_they_prepare_and_whoever_gives_up(seed):
    outbox, dice, log = Outbox(), random.Random(seed), []
    giving_up = set(dice.sample(range(12), 4))

    async def dawdle():
        for _ in range(dice.randrange(6)):
            await asyncio.sleep(0)

    async def send(number, ticket):
        await dawdle()
        if number in giving_up:
            raise Refusal("no such attachment")
        await outbox.wait(ticket)
        log.append(("begin", number))
        await dawdle()
        log.append(("end", number))

    await asyncio.gather(*(outbox.run(lambda t, n=n: send(n, t)) for n in range(12)), return_exceptions=True)
    assert log == [(edge, number) for number in range(12) if number not in giving_up for edge in ("begin", "end")]


async def test_a_stop_refuses_those_who_wait_and_goes_right_after_the_sender():
    outbox = Outbox()
    sender, waiter = outbox.join(), outbox.join()
    await outbox.wait(sender)
    outbox.stop_all()
    stop, later = outbox.join(is_for_a_stop=True), outbox.join()
    with pytest.raises(Stopped):
        await outbox.wait(waiter)
    assert not await may_send(outbox, stop)
    outbox.leave(sender)
    assert not await may_send(outbox, later) and await may_send(outbox, stop)
    outbox.leave(stop)
    assert await may_send(outbox, later)


async def test_a_stop_does_not_wait_for_a_draft_that_is_still_being_prepared():
    outbox = Outbox()
    outbox.join()
    outbox.stop_all()
    assert await may_send(outbox, outbox.join(is_for_a_stop=True))


async def test_a_held_message_lets_others_pass_and_then_has_its_place_again():
    outbox, reasons = Outbox(), ["compacting"]
    held, passing, last = held_while(outbox, "held", reasons), outbox.join(), outbox.join()
    assert not await may_send(outbox, held) and await may_send(outbox, passing)
    reasons.clear()
    assert not await may_send(outbox, held)
    outbox.leave(passing)
    assert not await may_send(outbox, last) and await may_send(outbox, held)


async def test_held_messages_are_given_back_once_and_in_order():
    outbox = Outbox()
    first = held_while(outbox, "one", ["compacting"])
    held_while(outbox, "two", ["compacting"])
    assert outbox.take_held() == [Draft("one"), Draft("two")]
    assert outbox.take_held() == outbox.held == []
    with pytest.raises(Stopped):
        await outbox.wait(first)


async def test_work_goes_on_when_its_caller_is_cancelled():
    outbox, go_on, done = Outbox(), asyncio.Event(), []

    async def work(ticket):
        await go_on.wait()
        done.append(ticket)

    caller = asyncio.create_task(outbox.run(work))
    await asyncio.sleep(0)
    caller.cancel()
    go_on.set()
    await outbox.wait(outbox.join())
    assert len(done) == 1
