// The webview view: it relays between the webview and the server, and does what a page cannot.
import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import type { Chats } from "./chats";
import { type Call, type Host, RELAYED, type ToWebview } from "./messages";
import * as pickers from "./pickers";
import type { Commands, ContextItem, Problem } from "./protocol";
import type { Server } from "./server";

export class Panel implements vscode.WebviewViewProvider {
  private view?: vscode.WebviewView;
  /** Messages that wait for the page to load. */
  private unsent?: ToWebview[] = [];
  private lastTabs = "";
  /** The chats whose draft the page has been given. */
  private readonly drafted = new Set<string>();
  private lastVisible?: string;

  constructor(
    private readonly root: vscode.Uri,
    private readonly server: Server,
    private readonly chats: Chats,
  ) {
    for (const type of RELAYED) {
      server.on({ [type]: (params: never) => this.unsent ?? this.post({ type, params }) });
    }
    server.on({
      "pi/showChat": async ({ chat, focus, atTheCode }) => {
        if (!atTheCode) await this.show(focus);
        await chats.show(chat);
      },
    });
    chats.onDidChange(() => (this.sendTabs(), this.tellVisible()));
  }

  get isVisible(): boolean {
    return this.view?.visible ?? false;
  }

  async show(focus: boolean): Promise<void> {
    if (focus || !this.isVisible) await vscode.commands.executeCommand("pi.chat.focus", { preserveFocus: !focus });
    if (focus) this.post({ type: "focus" });
  }

  playSound(): void {
    if (!this.unsent) this.post({ type: "sound" });
  }

  /** Tells the server which chat the user can see, if that is news. */
  tellVisible(): void {
    const { current, generation } = this.chats;
    const chats = current && this.isVisible && vscode.window.state.focused ? [current.id] : [];
    if (this.lastVisible !== (this.lastVisible = `${generation} ${chats.join()}`))
      void this.server.inform("pi/setVisibleChats", { chats });
  }

  async attach(item: ContextItem): Promise<void> {
    await this.show(true); // First, so that no key meant for the question lands on the selection.
    const chat = await this.chats.ensure();
    const { context } = await this.server.request("pi/getChips", { chat: chat.id, context: [item] });
    this.post({ type: "attach", chip: { label: "", item, ...context[0] } });
  }

  resolveWebviewView(view: vscode.WebviewView): void {
    const out = vscode.Uri.joinPath(this.root, "out");
    const url = (name: string) => view.webview.asWebviewUri(vscode.Uri.joinPath(out, name)).toString();
    const [nonce, source] = [randomUUID(), view.webview.cspSource];
    const policy = `default-src 'none'; style-src ${source}; font-src ${source}; script-src 'nonce-${nonce}'; base-uri 'none'; form-action 'none'`;
    this.view = view;
    view.onDidDispose(() => (([this.view, this.unsent] = [undefined, []]), this.tellVisible()));
    view.onDidChangeVisibility(() => this.tellVisible());
    this.tellVisible();
    view.webview.options = { enableScripts: true, localResourceRoots: [out] };
    view.webview.onDidReceiveMessage((call: Call) => this.answer(call));
    view.webview.html = `<!doctype html><html lang="en"><head><meta charset="utf-8">
      <meta http-equiv="Content-Security-Policy" content="${policy}">
      <link rel="stylesheet" href="${url("style.css")}"><title>Pi</title></head>
      <body><script nonce="${nonce}" src="${url("webview.js")}"></script></body></html>`;
    this.chats.ensure().catch(() => {}); // The page shows the problem.
  }

  private readonly host: Host = {
    ready: async () => {
      const unsent = this.unsent ?? [];
      [this.unsent, this.lastTabs] = [undefined, ""];
      this.drafted.clear();
      this.sendTabs();
      unsent.forEach((message) => this.post(message));
      await this.chats.ensure().catch(() => {});
    },
    request: (method, params) => this.server.request(method, params as never),
    command: (name, argument) => this.server.command(name as keyof Commands, argument as never),
    select: (chat) => this.chats.select(chat),
    close: (chat) => this.chats.close(chat),
    saveDraft: (chat, change) => this.chats.saveDraft(chat, change),
    pick: (params) => pickers.choose(this.server, params),
    pickAttachment: () => pickers.attachment(),
    copy: (text) => vscode.env.clipboard.writeText(text),
    open: async (uri, line) => {
      const selection = line === undefined || line === null ? undefined : new vscode.Range(line, 0, line, 0);
      await vscode.commands.executeCommand("vscode.open", vscode.Uri.parse(uri), { selection });
    },
    openDiff: async (chat, uri) => {
      const file = this.chats.all.get(chat)?.changes.get(uri);
      if (!file) return;
      const [base, now] = [vscode.Uri.parse(file.baseUri), vscode.Uri.parse(uri)];
      if (file.status === "deleted") await vscode.commands.executeCommand("vscode.open", base);
      else await vscode.commands.executeCommand("vscode.diff", base, now, `${file.path} (pi's changes)`);
    },
    insert: async (text) => {
      const editor = vscode.window.activeTextEditor;
      if (!editor) throw new Error("Open a file to insert the code into.");
      await editor.edit((edit) => edit.replace(editor.selection, text));
    },
    terminal: (command) => {
      const terminal = vscode.window.createTerminal("pi");
      terminal.show();
      terminal.sendText(command.replace(/\p{Cc}/gu, " "), false); // The user presses Enter.
    },
  };

  private async answer({ id, name, values }: Call): Promise<void> {
    try {
      const method = this.host[name] as (...values: unknown[]) => unknown;
      this.post({ type: "reply", id, result: await method(...values) });
    } catch (error) {
      const { message, data } = error as Error & { data?: Problem };
      this.post({ type: "reply", id, error: { message, isSetup: !!data?.command } });
    }
  }

  private sendTabs(): void {
    const chats = [...this.chats.all.values()];
    const tabs = chats.map(({ id, previousId, state: { title, standing, standingText } }) => {
      return { id, previousId, title, standing, standingText };
    });
    const { current, problem, generation } = this.chats;
    const message = { type: "tabs", tabs, current: current?.id, problem, generation } as const;
    if (this.lastTabs !== (this.lastTabs = JSON.stringify(message)) && !this.unsent) {
      const draftOf = (id: string) => (this.drafted.has(id) ? undefined : this.chats.all.get(id)?.draft);
      this.post({ ...message, tabs: tabs.map((tab) => ({ ...tab, draft: draftOf(tab.id) })) });
      for (const { id } of tabs) this.drafted.add(id);
    }
    const value = chats.reduce((sum, chat) => sum + chat.state.questions, 0);
    if (this.view && value !== (this.view.badge?.value ?? 0))
      this.view.badge = { value, tooltip: "pi needs an answer" };
  }

  private post(message: ToWebview): void {
    if (this.unsent) this.unsent.push(message);
    else void this.view?.webview.postMessage(message);
  }
}
