"""What extensions make for pi's terminal: widgets that are components, screens, and tools' progress."""

from tests.harness.editor import until
from tests.harness.model import call

COUNTER = """
let count = 0, redraw, disposed = 0;
const counter = (tui, theme) => {
  redraw = () => tui.requestRender();
  const render = (width) => [` ${theme.bold(`count ${count}`)} `.padEnd(width), ` of ${tui.terminal.columns}`, ""];
  return { render, dispose: () => disposed++ };
};
const steps = {
  show: (ui) => ui.setWidget("w", counter, { placement: "belowEditor" }),
  add: () => { count++; redraw(); },
  addSilently: () => count++,
  lines: (ui) => { ui.setWidget("w", [`disposed ${disposed}`]); count++; redraw(); },
  flash: (ui) => { ui.setWidget("w", counter); ui.setWidget("w", undefined); },
  other: (ui) => ui.setWidget("other", () => ({ render: () => ["other"] })),
  needy: (ui) => ui.setWidget("needy", (tui) => ({ render: () => [tui.showOverlay()] })),
  screen: async (ui) => ui.notify(`got ${await ui.custom(() => ({ render: () => [] }))}`),
};
pi.registerCommand("do-it", { handler: async (name, ctx) => { await steps[name](ctx.ui); } });
"""


def shown(chat):
    return [line for widget in chat.state["widgets"] for line in widget["lines"]]


async def test_a_component_is_drawn_until_it_is_replaced(sandbox, editor):
    sandbox.extension(COUNTER)
    chat = await editor.open_chat()
    for count, step in enumerate(["show", "add", "addSilently"]):
        await chat.prompt(f"/do-it {step}")
        await until(lambda count=count: shown(chat) == [f"count {count}", "of 64"])
    assert chat.state["widgets"][0]["placement"] == "belowEditor"
    await chat.prompt("/do-it lines")
    await chat.prompt("/do-it other")
    await until(lambda: shown(chat) == ["disposed 0", "other"])
    await chat.prompt("/do-it lines")
    await until(lambda: shown(chat) == ["disposed 1", "other"])


async def test_a_component_that_is_removed_at_once_is_never_drawn(sandbox, editor):
    sandbox.extension(COUNTER)
    chat = await editor.open_chat()
    await chat.prompt("/do-it flash")
    await chat.prompt("/do-it other")
    await until(lambda: "other" in shown(chat))
    assert shown(chat) == ["other"]


async def test_a_component_ends_with_its_session(sandbox, editor):
    sandbox.extension("""pi.on("session_start", (_, { ui }) => {
      const number = (globalThis.sessions = (globalThis.sessions ?? 0) + 1);
      const render = () => [`session ${number}, after ${globalThis.ended ?? "none"}`];
      ui.setWidget(`w${number}`, () => ({ render, dispose: () => (globalThis.ended = number) }));
    });""")
    chat = await editor.open_chat()
    await until(lambda: shown(chat) == ["session 1, after none"])
    await chat.prompt("/reload")
    await until(lambda: shown(chat) == ["session 2, after 1"])
    await chat.prompt("/new")
    await until(lambda: shown(chat) == ["session 3, after 2"])


async def test_what_only_the_terminal_can_show_says_so(sandbox, editor):
    sandbox.extension(COUNTER)
    chat = await editor.open_chat()
    await chat.prompt("/do-it needy")
    (line,) = await until(lambda: shown(chat))
    assert line.startswith("The widget needy can be shown only in pi's terminal") and "showOverlay" in line
    await chat.prompt("/do-it screen")
    await until(lambda: "a screen that only pi's terminal can show" in chat.notices)
    assert editor.received("window/showMessage")[-1]["message"] == "got undefined"
    assert (await chat.prompt())["outcome"] == "completed"


WORKER = """
pi.registerTool({
  name: "work", label: "work", description: "Works", parameters: { type: "object", properties: {} },
  annotations: { readOnlyHint: true },
  async execute(_id, _input, _signal, onUpdate, { ui }) {
    for (const [text, step] of [["running", "reading a.py"], ["a long line of its output", "busy"], ["plain", null]]) {
      onUpdate({ content: [{ type: "text", text }], details: { step } });
      await ui.confirm("Go on?", "");
    }
    return { content: [{ type: "text", text: "done" }], details: {} };
  },
  renderResult({ details }, { isPartial }, theme) {
    if (!isPartial) globalThis.wasFinished = true;
    return { render: (width) => ["", theme.bold(details.step.padEnd(width))] };
  },
});
pi.registerCommand("finished", { handler: async (_, { ui }) => ui.notify(`${globalThis.wasFinished}`) });
"""


async def test_a_tool_s_progress_is_what_it_draws_or_its_text_if_that_says_more(sandbox, editor, model):
    sandbox.extension(WORKER)
    chat = await editor.open_chat()
    model.script(call("work"))
    result = chat.prompt()
    for body in ("reading a.py", "a long line of its output", "plain"):
        await until(lambda body=body: chat.bodies("tool") == [body])
        await chat.answer("Yes")
    await result
    await chat.prompt("/finished")
    assert model.said("tool") == ["done"] and "failed" not in chat.notices
    assert editor.received("window/showMessage")[-1]["message"] == "true"
