// The commands of the palette and the menus.
import { existsSync } from "node:fs";
import { join } from "node:path";
import * as vscode from "vscode";
import type { Chats } from "./chats";
import { here, terminalSelection } from "./context";
import type { Panel } from "./panel";
import * as pickers from "./pickers";
import type { ContextItem, Pick } from "./protocol";
import type { Server } from "./server";
import { pickSession } from "./sessions";

export function registerCommands(server: Server, chats: Chats, panel: Panel): vscode.Disposable {
  const current = async () => ({ chat: (await chats.ensure()).id });
  const send = async (message: string) => server.command("pi.send", { ...(await current()), message });
  const choose = (topic: Pick["topic"]) => async () => panel.pick({ ...(await current()), topic });
  async function about(command: "pi.explain" | "pi.edit" | "pi.fix", target: ContextItem) {
    const active = vscode.window.activeTextEditor?.selection.active;
    await chats.ensure();
    await server.command(command, { ...target, cursor: active && { line: active.line, character: active.character } });
  }
  async function open(sessionFile?: string, continueHere = false) {
    await chats.restore();
    const left = chats.current;
    await chats.open({ sessionFile, continueHere });
    const { activity, sessionFile: file } = left?.state ?? {};
    const isUnused = !activity && file && !existsSync(file) && !left?.draft?.text && !left?.draft?.chips.length;
    if (sessionFile && left && isUnused && left !== chats.current) await chats.close(left.id);
    await panel.show(true);
  }

  const commands: Record<string, (uri?: unknown) => unknown> = {
    async focus(chat) {
      await panel.show(true);
      if (typeof chat === "string" && chats.all.has(chat) && chat !== chats.current?.id) await chats.select(chat);
    },
    continueChat: () => server.command("pi.continue", {}),
    newChat: () => open(),
    find: () => panel.find(),
    moveToEditor: () => panel.surface.moveToTab().then(() => panel.show(true)),
    moveToSideBar: () => panel.surface.moveToSideBar().then(() => panel.show(true)),
    async resume() {
      const session = await pickSession(server, panel.showPicker, chats.current?.state.cwd);
      if (session) await open(session.sessionFile, !!session.otherFolder);
    },
    async switchChat() {
      await chats.restore();
      const chat = await pickers.chat(chats, panel.showPicker);
      if (chat) await server.command("pi.open", { chat: chat.id });
    },
    closeChat: async () => chats.close((await current()).chat),
    async renameSession() {
      const chat = await chats.ensure();
      const name = await pickers.sessionName(chat.state.title, panel.showPicker);
      if (name) await server.request("pi/setSessionName", { chat: chat.id, name });
    },
    fork: choose("fork"),
    tree: choose("tree"),
    rewind: choose("rewind"),
    revokeApproval: choose("revoke"),
    stopJob: choose("jobs"),
    togglePlanMode: () => send("/plan"),
    async export() {
      const chat = await chats.ensure();
      const defaultUri = vscode.Uri.file(join(chat.state.cwd, "pi-session.html"));
      const target = await panel.keepingFocus(vscode.window.showSaveDialog({ defaultUri }));
      if (!target) return;
      await server.request("pi/exportHtml", { chat: chat.id, outputPath: target.fsPath });
      vscode.window.setStatusBarMessage("Exported the session", 4000);
    },
    openAsDocument: async () => vscode.window.showTextDocument(vscode.Uri.parse((await chats.ensure()).uri)),
    stop: async () => server.command("pi.abort", await current()),
    askAboutSelection: () => panel.attach(here()),
    explainSelection: () => about("pi.explain", here()),
    editSelection: () => about("pi.edit", here()),
    fixSelection: () => about("pi.fix", here({ withDiagnostics: true })),
    attachFile: (uri) => panel.attach(uri instanceof vscode.Uri ? { uri: uri.toString() } : here({ whole: true })),
    attachDiagnostics: () => panel.attach(here({ withDiagnostics: true })),
    attachTerminalSelection: async () => panel.attach(await terminalSelection()),
    keepAll: async () => server.request("pi/keep", await current()),
    rejectAll: async () => server.request("pi/reject", await current()),
    undoLastRun: () => send("/undo"),
    redoLastRun: () => send("/redo"),
    showLog: () => server.log.show(),
  };
  const registered = Object.entries(commands).map(([name, run]) => vscode.commands.registerCommand(`pi.${name}`, run));
  return vscode.Disposable.from(...registered);
}
