// pi's own login, with the bridge showing its steps. What the user types comes from the editor's plugin on a socket, and
// so passes neither LSP nor pi's stdin, both of which can be traced.
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";

const CATALOGUE_MS = 15_000;
// A socket's whole address may have about 100 bytes.
const LONGEST_TEMP_FOLDER = 60;
// A shorter answer, such as "1", is no secret, and would be found in any text.
const SHORTEST_SECRET = 6;

export function logins() {
  // By the key of its operation: how to cancel a login, and how to answer the choice that it waits for.
  const underWay = new Map();
  return {
    async listProviders(_operation, { modelRuntime }) {
      const stored = await modelRuntime.listCredentials();
      const providers = modelRuntime
        .getProviders()
        .map(({ id, name, auth }) => ({
          id,
          name,
          methods: [
            auth.oauth && "oauth",
            auth.apiKey?.login && "api_key",
          ].filter(Boolean),
          stored: stored.find(({ providerId }) => providerId === id)?.type,
          isUsable: !!modelRuntime.getProviderAuthStatus(id).configured,
        }));
      // A login can outlast the extension that brought its provider.
      const left = stored
        .filter(({ providerId }) => !modelRuntime.getProvider(providerId))
        .map(({ providerId: id, type }) => ({
          id,
          name: id,
          methods: [],
          stored: type,
        }));
      return [...providers, ...left];
    },
    async logIn(operation, session, tell) {
      const login = { ending: new AbortController(), typed: [] };
      underWay.set(operation.key, login);
      try {
        return await logIn(operation, session, login, tell);
      } finally {
        underWay.delete(operation.key);
        login.ending.abort();
      }
    },
    answerLogin({ login, option }) {
      if (option === null) underWay.get(login)?.ending.abort();
      else underWay.get(login)?.choose?.(option);
    },
    logOut: ({ provider }, { modelRuntime }) => modelRuntime.logout(provider),
    async readLogins(_operation, { modelRuntime }) {
      await modelRuntime.refresh({ allowNetwork: false });
    },
  };
}

async function logIn(
  { provider, method },
  { modelRuntime, settingsManager },
  login,
  tell,
) {
  const { signal } = login.ending;
  // A provider may quote what it was given.
  const withoutTyped = (text) =>
    login.typed.reduce(
      (rest, secret) => rest.replaceAll(secret, "[hidden]"),
      String(text ?? ""),
    );
  const interaction = {
    signal,
    async prompt(prompt) {
      const ended = AbortSignal.any([signal, prompt.signal].filter(Boolean));
      const { type, options } = prompt;
      const show = (address) =>
        tell({
          type: "prompt",
          prompt: {
            type,
            message: withoutTyped(prompt.message),
            options,
            address,
          },
        });
      try {
        if (type === "select") return await chosen(login, ended, show);
        const typed = await received(ended, show);
        login.typed.push(...secretsIn(typed));
        if (type === "secret" && !typed)
          throw new Error("Nothing was entered.");
        return typed;
      } finally {
        tell({ type: "answered" });
      }
    },
    notify(event) {
      const step = stepOf(event);
      tell({ ...step, text: withoutTyped(step.text) });
    },
  };
  try {
    tell({ type: "info" });
    await modelRuntime.login(provider, method, interaction, {
      getDeviceId: () => settingsManager.getOrCreateDeviceId(),
    });
  } catch (error) {
    if (signal.aborted) return false;
    throw new Error(withoutTyped(error?.message ?? error));
  }
  // Some providers list their models only to those who are logged in.
  const limit = AbortSignal.any([signal, AbortSignal.timeout(CATALOGUE_MS)]);
  await modelRuntime
    .refresh({ providers: [provider], signal: limit })
    .catch(() => {});
  return true;
}

// The text, and the code in it if it is an address that the browser was sent to.
function secretsIn(typed) {
  const code = URL.canParse(typed) && new URL(typed).searchParams.get("code");
  return [typed, code || ""].filter(({ length }) => length >= SHORTEST_SECRET);
}

function stepOf(event) {
  if (event.type === "auth_url")
    return { type: "browser", url: event.url, text: event.instructions };
  if (event.type === "device_code")
    return { type: "code", url: event.verificationUri, text: event.userCode };
  const links = (event.links ?? []).map(({ url }) => url);
  return { type: "info", text: [event.message, ...links].join("\n") };
}

// `begin` is given the function that resolves it. pi's providers know a cancellation by this message.
function until(signal, begin) {
  return new Promise((resolve, reject) => {
    const cancel = () => reject(new Error("Login cancelled"));
    if (signal.aborted) return cancel();
    signal.addEventListener("abort", cancel, { once: true });
    begin(resolve);
  });
}

function chosen(login, signal, show) {
  return until(signal, (resolve) => {
    login.choose = resolve;
    show();
  });
}

// The first line that is written to a new socket, which only this user can reach.
async function received(signal, show) {
  const temp =
    Buffer.byteLength(tmpdir()) > LONGEST_TEMP_FOLDER ? "/tmp" : tmpdir();
  const folder =
    process.platform === "win32"
      ? undefined
      : mkdtempSync(join(temp, "pi-bridge-"));
  const address = folder
    ? join(folder, "login")
    : `\\\\.\\pipe\\pi-bridge-${crypto.randomUUID()}`;
  const server = createServer();
  const close = () => {
    server.close();
    if (folder) rmSync(folder, { recursive: true, force: true });
  };
  process.on("exit", close);
  try {
    await once(server.listen(address), "listening");
    return await until(signal, (resolve) => {
      server.on("connection", (socket) => {
        let text = "";
        socket.setEncoding("utf8").on("error", () => {});
        socket.on("data", (piece) => {
          text += piece;
          if (text.includes("\n")) resolve(text.split("\n")[0].trim());
        });
      });
      show(address);
    });
  } finally {
    process.off("exit", close);
    close();
  }
}
