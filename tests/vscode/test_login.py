"""From a pi that cannot be found to a first answer, with a key that is then nowhere but in pi's own file."""

import json

from playwright.sync_api import expect

from tests.harness.logins import KEY, files_with, take_login_away


def test_from_nothing_to_an_answer_with_the_draft_kept_and_the_key_nowhere(sandbox, start_vscode, model):
    take_login_away(sandbox)
    code = start_vscode(settings={"pi.piCommand": "/nonesuch", "pi.trace": True, "pi-bridge.trace.server": "verbose"})
    code.run("Developer: Set Log Level")
    code.pick("Trace")
    code.status.click()
    card = code.panel.get_by_role("alert")
    expect(card).to_contain_text("Cannot find /nonesuch", timeout=60_000)
    code.composer.fill("my question")
    for path in (sandbox.root / "code" / scope / "settings.json" for scope in ("User", "Machine")):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"pi.piCommand": str(sandbox.pi)}))

    expect(code.button("Log in")).to_be_visible(timeout=60_000)
    code.button("Log in").click()
    expect(code.panel.get_by_role("option").first).to_be_visible()
    code.choose("test test")
    field = code.page.locator(".quick-input-box input[type=password]")
    field.fill(KEY)
    field.press("Enter")
    expect(code.button("Model: Scripted")).to_be_visible(timeout=60_000)
    expect(card).to_have_count(0)
    expect(code.composer).to_have_value("my question")
    model.script("The first answer")
    code.composer.press("Enter")
    code.see("The first answer")
    assert model.keys == [KEY] and model.typed() == ["my question"]

    code.send(f"/login test {KEY}")
    code.see("was left out")
    expect(field).to_be_visible()
    expect(code.button("Enter it")).to_be_visible()
    field.press("Escape")
    expect(code.button("Enter it")).to_have_count(0)
    code.until(lambda: any(name.endswith("Pi.log") for name in files_with(sandbox, '"message": "/login test …"')))
    assert files_with(sandbox, KEY) == ["home/.pi/agent/auth.json"]
