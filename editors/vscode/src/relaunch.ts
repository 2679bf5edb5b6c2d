// The settings that say how to start pi are the server's flags, so a change takes a new server. The chats come back.
import * as vscode from "vscode";
import type { Chats } from "./chats";
import type { Server } from "./server";

/** It happens unasked only while pi cannot work, when no run or job would end with the old server. */
export function followLaunchSettings(server: Server, chats: Chats): vscode.Disposable {
  const restart = () => void server.restart().catch((error: Error) => vscode.window.showErrorMessage(error.message));
  const isUseless = () =>
    [...chats.all.values()].every(({ state }) => state.phase === "exited" || (state.problem && !state.activity));
  async function offer() {
    const message = "pi's new command applies once its server has restarted, which ends what pi is doing.";
    if (!(await vscode.window.showInformationMessage(message, "Restart")) || !server.hasOldFlags) return;
    for (const chat of chats.all.keys()) await server.inform("pi/abort", { chat });
    restart();
  }
  return vscode.workspace.onDidChangeConfiguration((change) => {
    if (!["pi.piCommand", "pi.piArguments"].some((name) => change.affectsConfiguration(name))) return;
    if (!server.hasOldFlags) return;
    if (isUseless()) restart();
    else void offer();
  });
}
