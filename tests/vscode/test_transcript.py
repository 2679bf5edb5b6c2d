"""The panel's transcript."""

import re

import pytest
from playwright.sync_api import expect

from tests.harness.model import Failure, Gate, bash, call, edit, think

PARAGRAPHS = [f"Paragraph {number} of a long answer.\n\n" for number in range(80)]
HOSTILE = """<img src=x onerror="document.title='run'"><script>document.title='run'</script>

![remote](http://127.0.0.1:9/pixel.png) [command](command:workbench.action.quit) [js](javascript:alert(1))
[editor](vscode://settings) [data](data:text/html,x) [web](https://example.invalid/page)

```"><img src=x>
<b>bold</b>
```

<article class="card"><button>Allow</button></article>
"""


@pytest.mark.linux
def test_markdown_tools_errors_and_compaction(sandbox, code, model):
    code_block = "".join(f"def function_{number}(): return 'text'\n" for number in range(300))
    model.script(
        Failure(429, "Slow down"),
        [think("a private thought"), call("read", path="a.py"), edit("a.py", "value_9 = 9", "nine = 9")],
        bash("echo live; until [ -e go ]; do sleep 0.02; done"),
        f"**Done**, see `a.py:7` but not `b.py:1`.\n\n```python\n{code_block}```",
    )
    code.open("a.py")
    code.open_panel()
    code.send("go")
    expect(code.panel.locator(".tool.running .output")).to_have_text("live")
    expect(code.status).to_contain_text("Running $ echo live")
    sandbox.write("go", "")
    code.see("Slow down", "pi tried again", "function_299", "% context")
    code.button("3 steps").click()
    expect(code.panel.locator(".tool .output")).to_have_count(1)  # The short diff.
    expect(code.panel.locator("body")).not_to_contain_text("a private thought")
    code.button("Thinking").first.click()
    code.see("a private thought")
    expect(code.button("edit a.py")).to_contain_text(re.compile(r"\+1 −1.*[\d.]+ m?s"))
    expect(code.panel.locator(".inserted")).to_have_text("+nine = 9")
    code.button("edit a.py").click()
    expect(code.panel.locator(".tool .output")).to_have_count(0)
    expect(code.panel.locator(".hljs-keyword").first).to_have_text("def")
    expect(code.panel.get_by_role("link")).to_have_text("a.py:7")
    code.panel.get_by_role("link").click()
    expect(code.page.locator(".statusbar")).to_contain_text("Ln 7,")
    code.button("Copy", exact=True).first.click()
    code.until(lambda: code.page.evaluate("navigator.clipboard.readText()") == code_block)
    code.button("Insert at cursor").first.click()
    expect(code.editor).to_contain_text("function_")
    code.send("!seq 500")
    code.button("Open the whole output").click()
    expect(code.page.locator(".tab.active")).to_contain_text("output.txt")
    code.send("/compact")
    code.see("Compacted the context")


def test_hostile_markdown_stays_text(sandbox, code, model):
    sandbox.extension("""pi.on("session_start", (_, { ui }) => {
        ui.setStatus("s", "<i>a status</i>"); ui.setWidget("w", ["<img src=x>a widget"]);
    });""")
    model.script([HOSTILE, call("read", path="<img src=x>")], "the end")
    code.open_panel()
    code.send("<img src=x>")
    code.see("the end", "<script>", "<b>bold</b>", "<i>a status</i>", "<img src=x>a widget", "read <img src=x>")
    expect(code.panel.locator("img, b, i, .card, article script")).to_have_count(0)
    links = code.in_panel("body => [...body.querySelectorAll('[href]')].map(link => link.href)")
    assert links == ["http://127.0.0.1:9/pixel.png", "https://example.invalid/page"]
    policy = code.in_panel("() => document.querySelector('meta[http-equiv]').content")
    assert policy.startswith("default-src 'none'") and "unsafe" not in policy and "img-src data:;" in policy


def test_the_view_and_the_selection_hold_and_finished_blocks_are_left_alone(code, model):
    gates = [Gate(), Gate(), Gate()]
    model.script("A finished answer", [*PARAGRAPHS, "Pick me", gates[0], *PARAGRAPHS, "second", gates[1], " and third"])
    code.open_panel()
    code.send("one")
    code.see("A finished answer", "1% context")
    code.send("two")
    expect(code.panel.get_by_text("Pick me")).to_be_in_viewport()
    code.in_panel("""body => new MutationObserver(() => (window.redrawn = true))
        .observe(body.querySelector('.answer'), { subtree: true, childList: true, characterData: true })""")
    scroller = code.panel.get_by_label("Transcript")
    scroller.hover()
    code.page.mouse.wheel(0, -20)
    expect(code.button("Jump to latest")).to_be_visible()
    code.panel.get_by_text("Paragraph 77").select_text()
    top = scroller.evaluate("element => element.scrollTop")
    gates[0].set()
    code.see("second")
    assert scroller.evaluate("element => element.scrollTop") == top
    assert code.in_panel("() => getSelection().toString()").startswith("Paragraph 77")
    code.composer.click()
    code.button("Jump to latest").click()
    gates[1].set()
    expect(code.panel.get_by_text("second and third")).to_be_in_viewport()
    assert not code.in_panel("() => window.redrawn")


def test_a_long_session_is_found_paged_and_typed_over_while_it_streams(sandbox, code, model):
    sandbox.session(2000, name="The long one")
    sandbox.session(2, name="Another")
    gate = Gate()
    model.script([gate, *PARAGRAPHS * 30, "the end"])
    code.run("Pi: Resume Session")
    code.pick("The long one", "long")
    expect(code.panel.get_by_text("message 1999")).to_be_in_viewport()
    code.panel.get_by_label("Transcript").evaluate("element => (element.scrollTop = 0)")
    code.see("message 1900")
    expect(code.panel.get_by_text("message 1941")).to_be_in_viewport()
    code.send("go")
    code.until(lambda: gate.reached)
    gate.set()
    code.composer.press_sequentially("every key lands in the draft, in order")
    expect(code.panel.get_by_text("the end")).to_be_in_viewport()
    expect(code.composer).to_have_value("every key lands in the draft, in order")
