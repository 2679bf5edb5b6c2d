// The status bar item, and the notifications of what happens out of sight.
import * as vscode from "vscode";
import type { Chats } from "./chats";
import type { Panel } from "./panel";
import { literal } from "./pickers";
import type { ChatNews } from "./protocol";
import type { Server } from "./server";

/** The most urgent comes first. */
const ICONS = { waiting: "bell-dot", working: "loading~spin", failed: "error", unread: "circle-filled" };

export function showStatus(server: Server, chats: Chats, panel: Panel): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("pi.status", vscode.StatusBarAlignment.Right);
  Object.assign(item, { name: "Pi", tooltip: "Open the pi chat" });

  async function tell({ chat, message, level, sound }: ChatNews) {
    const { showErrorMessage, showInformationMessage } = vscode.window;
    if (sound) panel.playSound();
    // A notification would make a link of `[text](target)`.
    const text = `pi: ${message.replaceAll("](", "] (")}`;
    if (await (level === "error" ? showErrorMessage : showInformationMessage)(text, "Show"))
      await vscode.commands.executeCommand("pi.focus", chat);
  }

  function update() {
    const open = [...(chats.current ? [chats.current] : []), ...chats.all.values()];
    const [urgent] = Object.keys(ICONS).flatMap((standing) => open.filter(({ state }) => state.standing === standing));
    const { state } = urgent ?? open.find((chat) => chat.state.activity) ?? {};
    const text = state && (state.activity ?? state.standingText);
    const icon = state ? ICONS[state.standing === "idle" ? "working" : state.standing] : "comment-discussion";
    item.text = `$(${icon}) pi${text ? `: ${literal(text.slice(0, 40))}` : ""}`;
    item.accessibilityInformation = { label: `pi: ${text ?? "idle"}` };
    item.backgroundColor = state?.needsAnswer ? new vscode.ThemeColor("statusBarItem.warningBackground") : undefined;
    const target = urgent?.id;
    if (!item.command || (item.command as vscode.Command).arguments?.[0] !== target)
      item.command = { title: "Open the pi chat", command: "pi.focus", arguments: [target] };
  }

  server.on({ "pi/chatNews": tell });
  update();
  item.show();
  return vscode.Disposable.from(
    item,
    chats.onDidChange(update),
    vscode.window.onDidChangeWindowState(() => panel.tellVisible()),
  );
}
