"""pi-bridge beside pi-acp and bare pi, in turn."""

import statistics

from scripts.benchmarks.bench import Table, at_rest, cpu_seconds, peak_megabytes, sandboxed, stored_session, tokens
from scripts.benchmarks.contenders import BarePi, Bridge, PiAcp, now
from tests.harness.model import Pause


def run(rounds):
    table = Table("Work", [BarePi.name, PiAcp.name, Bridge.name])
    for scenario in (starting, reopening, listing, bursting, pacing):
        with sandboxed() as sandbox:
            sandbox.model.fallback = lambda _: "FIRST"
            measure = scenario(sandbox)
            for number in range(rounds + 1):
                for kind in (BarePi, PiAcp, Bridge):
                    for row, value in measure(kind):
                        if number:  # The first round warms the caches.
                            table.add(row, kind.name, value)
    table.print(
        times_bare_pi=lambda row: row[Bridge.name] / row[BarePi.name] if BarePi.name in row else None,
        times_better_than_acp=lambda row: row[PiAcp.name] / row[Bridge.name] if PiAcp.name in row else None,
    )


def first_token(contender, open_chat):
    """When it came. The run is over by the time that this returns."""
    ends = []
    moment = contender.time_of("FIRST", lambda: ends.append(contender.prompt(open_chat())))
    ends[0]()
    return moment


def starting(sandbox):
    def measure(kind):
        began = now()
        with kind(sandbox) as contender:
            yield "Process start to first token, ms", 1000 * (first_token(contender, contender.new_chat) - began)
            at_rest(contender.process.pid)
            if kind is Bridge:
                spare = max(contender.process.children(), key=lambda child: child.pid).memory_full_info()
                yield "The spare pi's memory, MB", spare.rss / 1e6
                yield "the same, not shared with other processes", spare.uss / 1e6
            if kind is not BarePi:
                began = now()
                yield (
                    "A second chat, to its first token, ms",
                    1000 * (first_token(contender, contender.new_chat) - began),
                )

    return measure


def reopening(sandbox):
    def measure(kind):
        if kind is not BarePi:
            file = stored_session(sandbox, 5000)
            with kind(sandbox) as contender:
                at_rest(contender.process.pid)
                chats, began = [], now()
                shown = contender.time_of("LAST", lambda: chats.append(contender.reopen(file)))
                yield "Reopen 5,000 messages, to the last answer, ms", 1000 * (shown - began)
                yield "the same, to the next first token, ms", 1000 * (first_token(contender, chats.pop) - began)
            file.unlink()

    return measure


def listing(sandbox):
    for _ in range(300):
        stored_session(sandbox, 200)

    def measure(kind):
        if kind is not BarePi:
            with kind(sandbox) as contender:
                at_rest(contender.process.pid)
                began = now()
                assert contender.list_sessions()
                yield "List 300 sessions of 200 messages, first call, ms", 1000 * (now() - began)

    return measure


def bursting(sandbox):
    burst = tokens(50_000)

    def measure(kind):
        with kind(sandbox) as contender:
            chat = contender.new_chat()
            at_rest(contender.process.pid)
            sandbox.model.script(burst)
            began, cpu, received = now(), cpu_seconds(contender.process), contender.received
            contender.prompt(chat)()
            yield "Burst of 50,000 deltas, ms", 1000 * (now() - began)
            if kind is not BarePi:
                yield "the same: the bridge's own CPU, ms", 1000 * (cpu_seconds(contender.process) - cpu)
                yield "the same: its peak memory, MB", sum(map(peak_megabytes, contender.processes))
                yield "the same: messages to the editor", contender.received - received

    return measure


def pacing(sandbox):
    def stamped():
        for _ in range(200):
            yield f"{now()} "
            yield Pause(0.01)

    def measure(kind):
        with kind(sandbox) as contender:
            chat, delays = contender.new_chat(), []
            at_rest(contender.process.pid)
            sandbox.model.script(stamped())
            contender.on_text = lambda text: delays.extend(now() - float(w) for w in text.split() if w[0].isdigit())
            contender.prompt(chat)()
            yield "Median delay per token at 100 a second, ms", 1000 * statistics.median(delays)

    return measure
