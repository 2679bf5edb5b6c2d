"""Providers of the tests' own to log in to, on loopback, and a search for what a login must not leave behind."""

import base64
import hashlib
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

KEY = "sk-Test-7f3a9c1e5b2d8046"
CODE, TOKEN, USER_CODE = "code-91c4e07b5a", "token-5d02be6f17", "WDJB-MJHT"

_EXTENSION = """
import { createHash, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";

const { issuer, provider } = SETUP;

async function token(fields) {
  const response = await fetch(`${issuer}/token`, { method: "POST", body: new URLSearchParams(fields) });
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return { access: body.access_token, refresh: "none", expires: Date.now() + 3_600_000 };
}

async function withBrowser(ui) {
  const verifier = randomUUID();
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const code_challenge = createHash("sha256").update(verifier).digest("base64url");
  const redirect_uri = `http://127.0.0.1:${server.address().port}/`;
  ui.onAuth({ url: `${issuer}/authorize?${new URLSearchParams({ code_challenge, redirect_uri })}` });
  const redirected = once(server, "request").then(([request, response]) => {
    response.end("You are logged in.");
    return new URL(request.url, redirect_uri).searchParams.get("code");
  });
  try {
    return await token({ code: await Promise.race([redirected, ui.onManualCodeInput()]), code_verifier: verifier });
  } finally {
    server.close();
  }
}

async function withDeviceCode(ui) {
  ui.onDeviceCode({ userCode: "USER_CODE", verificationUri: `${issuer}/device` });
  return token({ device_code: "device" });
}

async function login(ui) {
  const options = [{ id: "browser", label: "In the browser" }, { id: "device", label: "With a device code" }];
  return (await ui.onSelect({ message: "How?", options })) === "device" ? withDeviceCode(ui) : withBrowser(ui);
}

export default function (pi) {
  const oauth = { name: "Loopback", login, refreshToken: async (old) => old, getApiKey: ({ access }) => access };
  pi.registerProvider("loopback", { ...provider, name: "Loopback", oauth });
}
"""


def take_login_away(sandbox):
    """The scripted model stays, as the provider `test`, but pi has no key for it."""
    path = sandbox.agent / "models.json"
    models = json.loads(path.read_text())
    del models["providers"]["test"]["apiKey"]
    sandbox.write(path, json.dumps(models))
    return models["providers"]["test"]


def stored_logins(sandbox):
    return json.loads((sandbox.agent / "auth.json").read_text())


def files_with(sandbox, secret):
    """Every file of the test's run that has this text, by its path in the sandbox."""
    forms = [secret.encode(), secret.encode("utf-16-le")]
    found = []
    for folder, _, names in os.walk(sandbox.root):
        for path in (Path(folder, name) for name in names):
            try:
                data = path.read_bytes() if path.is_file() and not path.is_symlink() else b""
            except FileNotFoundError:
                continue
            found += [str(path.relative_to(sandbox.root))] * any(form in data for form in forms)
    return found


class OAuthProvider(ThreadingHTTPServer):
    """An authorization server with PKCE and device codes, and a pi extension that logs in to it as `loopback`."""

    def __init__(self, sandbox):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.challenge = None
        self.device_is_approved = threading.Event()
        provider = take_login_away(sandbox)
        provider["models"] = [{"reasoning": False, "input": ["text"], **model} for model in provider["models"]]
        source = _EXTENSION.replace("SETUP", json.dumps({"issuer": self.url, "provider": provider}))
        sandbox.write(sandbox.agent / "extensions" / "loopback.js", source.replace("USER_CODE", USER_CODE))
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.device_is_approved.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """pi may have gone while it waited for a device."""


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        address = urlsplit(self.path)
        if address.path == "/device":
            self.server.device_is_approved.set()
            return self._answer(200, {})
        query = dict(parse_qsl(address.query))
        self.server.challenge = query["code_challenge"]
        return self._answer(302, {}, Location=f"{query['redirect_uri']}?{urlencode({'code': CODE})}")

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        digest = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
        is_verified = base64.urlsafe_b64encode(digest).decode().rstrip("=") == self.server.challenge
        if "device_code" in form:
            self.server.device_is_approved.wait()
        elif not (is_verified and form.get("code") == CODE):
            return self._answer(400, {"error": f"{form.get('code')} is not a code of ours"})
        return self._answer(200, {"access_token": TOKEN})

    def _answer(self, status, body, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())
