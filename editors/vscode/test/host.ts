// Stands in for VS Code, so that the page's store can run in Node. Import it first.
import type { Call, ToWebview } from "../src/messages";

export const calls: Call[] = [];
let deliver: (event: { data: ToWebview }) => void = () => {};

Object.assign(globalThis, {
  acquireVsCodeApi: () => ({ postMessage: (call: Call) => calls.push(call) }),
  window: { addEventListener: (_: string, listener: typeof deliver) => (deliver = listener) },
});

/** Gives the page a message, and lets it do all that follows from that. */
export async function post(data: ToWebview): Promise<void> {
  deliver({ data });
  await new Promise(setImmediate);
}
