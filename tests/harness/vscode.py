"""VS Code, as code-server in a real browser, with the packaged extension."""

import contextlib
import json
import os
import re
import shlex
import socket
import subprocess
from urllib.parse import quote

import psutil
from playwright.sync_api import expect, sync_playwright

from scripts import toolchain
from tests.harness.terminal import wait_for

SETTINGS = {
    # It is on by default in code-server, and would hide faults with unsaved buffers.
    "files.autoSave": "off",
    "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.colorTheme": "Default Dark Modern",
    "chat.disableAIFeatures": True,
    "editor.minimap.enabled": False,
    "editor.quickSuggestions": {"other": "off"},
    "git.enabled": False,
    "remote.autoForwardPorts": False,
    "pi.spare": False,
}
OFFLINE = "--disable-telemetry --disable-update-check --disable-getting-started-override --disable-proxy"
BROWSER = [
    *"--disable-gpu --disable-quic --no-first-run --disable-background-networking".split(),  # noqa: SIM905
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
expect.set_options(timeout=30_000)


def code_server(extensions, *arguments):
    programs = toolchain.conda("code-server")
    return [str(programs / "code-server"), "--extensions-dir", str(extensions), *map(str, arguments)]


def install_extension(vsix, folder):
    env = {
        "HOME": str(folder),
        "PATH": f"{toolchain.conda('node')}{os.pathsep}{os.defpath}",
        "EXTENSIONS_GALLERY": "{}",
    }
    subprocess.run(code_server(folder / "extensions", "--install-extension", vsix), env=env, check=True)
    return folder / "extensions"


class Browser:
    """A Chromium that keeps VS Code compiled from one window to the next, as a user's does, and nothing else.

    It knows scripts by their address, so each code-server that it is used with listens on the same port.
    """

    def __init__(self, profile):
        self._profile = profile
        # Bound and not listening, this keeps the port from being given to anyone who asks for a free one.
        self._reserved = socket.socket()
        self._reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reserved.bind(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._reserved.getsockname()[1]}"

    @contextlib.contextmanager
    def running(self):
        with sync_playwright() as playwright:
            self._context = playwright.chromium.launch_persistent_context(
                self._profile,
                executable_path=toolchain.chromium(),
                args=BROWSER,
                permissions=["clipboard-read", "clipboard-write"],
                extra_http_headers={"Accept-Encoding": "identity"},  # Or code-server compresses all of VS Code.
            )
            with contextlib.closing(self._context):
                yield self

    def new_page(self, width, height):
        page = self._context.new_page()
        page.set_viewport_size({"width": width, "height": height})
        stored = {"origin": f"http://{self.address}", "storageTypes": "cookies,indexeddb,local_storage"}
        self._context.new_cdp_session(page).send("Storage.clearDataForOrigin", stored)
        return page


class VSCode:
    def __init__(self, sandbox, extensions, settings=None, trusted=True, size=(1280, 800), browser=None):
        """It starts a browser unless given one that runs."""
        self.sandbox, self._browser = sandbox, browser
        self._cleanup = contextlib.ExitStack()
        self._start = (extensions, SETTINGS | (settings or {}), trusted, size)

    def __enter__(self):
        with self._cleanup:
            self._launch(*self._start)
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def _launch(self, extensions, settings, trusted, size):
        sandbox, data = self.sandbox, self.sandbox.root / "code"
        for scope in ("User", "Machine"):
            sandbox.write(data / scope / "settings.json", json.dumps(settings))
        # VS Code takes its PATH from a login shell.
        sandbox.write(sandbox.home / ".profile", f"PATH={shlex.quote(sandbox.env['PATH'])}\n")
        log = sandbox.root / "code-server.log"
        browser = self._browser or self._cleanup.enter_context(Browser(sandbox.root / "browser").running())
        options = ["--user-data-dir", data, "--bind-addr", browser.address, "--auth", "none", *OFFLINE.split()]
        with log.open("w") as output:
            server = subprocess.Popen(
                code_server(extensions, *options, *["--disable-workspace-trust"] * trusted),
                env={**sandbox.env, "EXTENSIONS_GALLERY": "{}", "SHELL": "/bin/sh"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        self._cleanup.callback(self._stop, server)
        self.page = browser.new_page(*size)
        self._cleanup.callback(self.page.close)
        self.page.set_default_timeout(30_000)
        self.panel = self.page.frame_locator('iframe.webview.ready[src*="purpose=webviewView"]').frame_locator(
            "#active-frame"
        )
        self.composer = self.panel.get_by_label("Message to pi")
        self.dialog = self.page.locator(".monaco-dialog-box")
        self.editor = self.page.locator(".editor-instance .view-lines").last
        url = wait_for(lambda: re.search(r"http://127\.0\.0\.1:\d+/", log.read_text()), log.read_text, 60)[0]
        self.page.goto(f"{url}?folder={quote(str(sandbox.project))}")
        self.status = self.page.locator('[id="pi-bridge.pi-bridge.pi.status"]')
        expect(self.status if trusted else self.page.locator(".statusbar")).to_be_visible(timeout=60_000)

    @staticmethod
    def _stop(server):
        """Node keeps what it has compiled only if it exits by itself, which shortens the next start."""
        processes = [*psutil.Process(server.pid).children(recursive=True), psutil.Process(server.pid)]
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.terminate()
        for process in psutil.wait_procs(processes, timeout=2)[1]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        server.wait()

    def until(self, condition, **patience):
        """Unlike sleeping, this lets the browser's events through."""
        return wait_for(lambda: self.page.evaluate("0") or condition(), longest_pause=0.1, **patience)

    def pick(self, text, typed=None):
        """In the quick pick that is open."""
        self.page.locator(".quick-input-box input").fill(text if typed is None else typed)
        self.page.locator(".quick-input-list .monaco-list-row", has_text=text).first.click()

    def choose(self, text):
        """In the panel's own picker."""
        self.panel.get_by_role("option", name=text).first.click()

    def run(self, command):
        self.page.locator(".command-center-center").click()
        self.pick(command, f">{command}")

    def reload(self):
        self.run("Developer: Reload Window")
        expect(self.composer).to_have_count(0)
        expect(self.composer).to_be_visible(timeout=60_000)

    def open(self, name):
        self.page.locator(".command-center-center").click()
        self.pick(name)
        expect(self.page.locator(".tab.active", has_text=name)).to_be_visible()
        self.editor.click()
        self.keys("Control+Home")

    def keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def open_panel(self):
        self.status.click()
        expect(self.button("Model: Scripted")).to_be_visible(timeout=60_000)

    def send(self, text, key="Enter"):
        self.composer.fill(text)
        self.composer.press(key)
        expect(self.composer).not_to_have_value(text)

    def button(self, name, **options):
        return self.panel.get_by_role("button", name=name, **options)

    def see(self, *texts):
        for text in texts:
            expect(self.panel.locator("body")).to_contain_text(text)

    def in_panel(self, script, argument=None):
        """`script` gets the panel's body, and the argument."""
        return self.panel.locator("body").evaluate(script, argument)
