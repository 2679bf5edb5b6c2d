// The status bar item, and a notification for a question that the user cannot see.
import * as vscode from "vscode";
import type { Chats } from "./chats";
import type { Panel } from "./panel";
import { literal } from "./pickers";

export function showStatus(chats: Chats, panel: Panel): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("pi.status", vscode.StatusBarAlignment.Right);
  Object.assign(item, { name: "Pi", command: "pi.focus", tooltip: "Open the pi chat" });
  let wereAsking = new Set<string>();

  async function notify(chat: string) {
    // Leave out the question's text, which is the model's: a notification would make links of it.
    if (!(await vscode.window.showInformationMessage("pi needs an answer.", "Show"))) return;
    await panel.show(true);
    if (chats.all.has(chat)) await chats.select(chat);
  }

  function update() {
    const open = [...chats.all.values()];
    const asking = open.filter(({ state }) => state.needsAnswer);
    const activity = [...asking, chats.current, ...open].find((chat) => chat?.state.activity)?.state.activity;
    const icon = asking.length ? "bell-dot" : activity ? "loading~spin" : "comment-discussion";
    item.text = `$(${icon}) pi${activity ? `: ${literal(activity.slice(0, 40))}` : ""}`;
    item.accessibilityInformation = { label: `pi: ${activity ?? "idle"}` };
    item.backgroundColor = asking.length ? new vscode.ThemeColor("statusBarItem.warningBackground") : undefined;
    for (const chat of asking) {
      if (!wereAsking.has(chat.id) && !(panel.isVisible && chat === chats.current)) void notify(chat.id);
    }
    wereAsking = new Set(asking.map(({ id }) => id));
  }

  update();
  item.show();
  return vscode.Disposable.from(item, chats.onDidChange(update));
}
