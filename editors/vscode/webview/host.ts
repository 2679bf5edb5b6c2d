// Calls to the extension, and through it to the server.
import type { Call, Host, ToWebview } from "../src/messages";
import type { Commands, Requests } from "../src/protocol";

const vscode = acquireVsCodeApi();
const waiting = new Map<number, (reply: ToWebview & { type: "reply" }) => void>();
let lastId = 0;

export function call<N extends keyof Host>(name: N, ...values: Parameters<Host[N]>): Promise<unknown> {
  return new Promise((resolve, reject) => {
    waiting.set(++lastId, ({ result, error }) => (error ? reject(Object.assign(new Error(), error)) : resolve(result)));
    vscode.postMessage({ id: lastId, name, values } satisfies Call);
  });
}

export function request<M extends keyof Requests>(method: M, params: Requests[M]["params"]) {
  return call("request", method, params) as Promise<Requests[M]["result"]>;
}

export function command<C extends keyof Commands>(name: C, argument: Commands[C]["params"]) {
  return call("command", name, argument);
}

export function listen(receive: (message: ToWebview) => void): void {
  window.addEventListener("message", ({ data }: MessageEvent<ToWebview>) => {
    if (data.type !== "reply") return receive(data);
    waiting.get(data.id)?.(data);
    waiting.delete(data.id);
  });
}
