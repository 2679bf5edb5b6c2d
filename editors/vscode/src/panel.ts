// The panel: it relays between its page and the server, and does what a page cannot.
import * as vscode from "vscode";
import type { Chats } from "./chats";
import { openAllDiffs, openDiff } from "./diffs";
import { type Call, type Host, RELAYED, type ToWebview } from "./messages";
import * as pickers from "./pickers";
import type { Commands, ContextItem, Pick, Problem, PromptParams } from "./protocol";
import type { Server } from "./server";
import { Surface } from "./surface";

/** The page's variables for VS Code's own settings of its chat. An empty one leaves the default. */
function fonts(): ToWebview {
  const settings = vscode.workspace.getConfiguration("chat");
  const family = (name: string) => settings.get<string>(name, "").replace(/^default$/, "");
  const isSet = (name: string) => settings.get(name) !== settings.inspect(name)?.defaultValue;
  const size = (name: string) => (isSet(name) ? `${settings.get<number>(name)}px` : "");
  const text = { "--text-family": family("fontFamily"), "--text-size": size("fontSize") };
  const code = { "--code-family": family("editor.fontFamily"), "--code-size": size("editor.fontSize") };
  return { type: "fonts", variables: { ...text, ...code } };
}

export class Panel {
  readonly surface: Surface;
  private page?: vscode.Webview;
  /** The user was in the page, and has not been in an editor or a terminal since. */
  private wasLastFocused = false;
  /** Messages that wait for the page to load. */
  private unsent?: ToWebview[] = [];
  /** The prompts that are on their way, by their id. A later page has them at the start of its draft. */
  private readonly unaccepted = new Map<string | undefined, { page?: vscode.Webview; text: string }>();
  private lastTabs = "";
  /** The chats whose draft the page has been given. */
  private readonly drafted = new Set<string>();
  private lastVisible?: string;

  constructor(
    root: vscode.Uri,
    private readonly server: Server,
    private readonly chats: Chats,
  ) {
    this.surface = new Surface(root, {
      replaced: (page) => this.use(page),
      visibilityChanged: () => this.tellVisible(),
    });
    for (const type of RELAYED) {
      server.on({ [type]: (params: never) => this.unsent ?? this.post({ type, params }) });
    }
    server.on({
      "pi/showChat": async ({ chat, focus, atTheCode }) => {
        if (!atTheCode) await this.show(focus);
        await chats.show(chat);
      },
      "pi/promptAccepted": ({ chat, draftId }) => {
        const sent = this.unaccepted.get(draftId);
        if (sent && sent.page !== this.page) this.post({ type: "sentEarlier", chat, text: sent.text });
      },
      "pi/pick": (params) => this.pick(params),
    });
    chats.onDidChange(() => (this.sendTabs(), this.tellVisible()));
  }

  get isVisible(): boolean {
    return this.surface.isVisible;
  }

  register(): vscode.Disposable {
    const leave = () => (this.wasLastFocused = false);
    return vscode.Disposable.from(
      vscode.window.registerWebviewViewProvider("pi.chat", this.surface, {
        webviewOptions: { retainContextWhenHidden: true },
      }),
      vscode.window.registerWebviewPanelSerializer("pi.tab", this.surface),
      vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("chat") && this.post(fonts())),
      vscode.window.onDidChangeTextEditorSelection(({ kind }) => kind && leave()),
      vscode.window.onDidChangeActiveTerminal(leave),
    );
  }

  /** Waits for a dialog of VS Code's, which leaves the focus in the editor even if it was in the page. */
  async keepingFocus<T>(dialog: Thenable<T>): Promise<T> {
    try {
      return await dialog;
    } finally {
      if (this.wasLastFocused && this.isVisible) await this.show(true);
    }
  }

  /**
   * A picker that closes gives the focus to the editor, where the next keys would replace the selection. So the page
   * takes the focus while the picker is still open: here after an answer, and on Escape through a key binding.
   */
  readonly showPicker: pickers.Show = async (picker, answer) => {
    const returnsToPage = this.wasLastFocused && this.isVisible;
    const bindEscape = (isBound: boolean) => vscode.commands.executeCommand("setContext", "pi.isPicking", isBound);
    const hidden = new Promise<undefined>((resolve) => picker.onDidHide(() => resolve(undefined)));
    void bindEscape(returnsToPage);
    picker.show();
    try {
      const given = await Promise.race([answer, hidden]);
      if (returnsToPage && given !== undefined) await this.show(true);
      return given;
    } finally {
      void bindEscape(false);
      picker.dispose();
    }
  };

  async pick(params: Pick): Promise<void> {
    if (!this.isVisible || params.chat !== this.chats.current?.id)
      return pickers.choose(this.server, params, this.showPicker);
    await this.surface.reveal(true);
    this.post({ type: "pi/pick", params });
  }

  async find(): Promise<void> {
    await this.surface.reveal(true);
    this.post({ type: "find" });
  }

  async show(focus: boolean): Promise<void> {
    if (focus || !this.isVisible) await this.surface.reveal(focus);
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

  private use(page?: vscode.Webview): void {
    [this.page, this.unsent] = [page, this.unsent ?? []];
    page?.onDidReceiveMessage((call: Call) => this.page === page && this.answer(call, page));
    this.tellVisible();
    if (page) this.chats.ensure().catch(() => {}); // The page shows the problem.
  }

  private readonly host: Host = {
    ready: async () => {
      const unsent = this.unsent ?? [];
      [this.unsent, this.lastTabs] = [undefined, ""];
      this.drafted.clear();
      this.post(fonts());
      this.sendTabs();
      unsent.forEach((message) => this.post(message));
      await this.chats.ensure().catch(() => {});
    },
    request: (method, params) => {
      const { draftId, message } = params as Partial<PromptParams>;
      if (method === "pi/prompt" && draftId) this.unaccepted.set(draftId, { page: this.page, text: message ?? "" });
      return this.server.request(method, params as never).finally(() => this.unaccepted.delete(draftId));
    },
    command: (name, argument) => this.server.command(name as keyof Commands, argument as never),
    select: (chat) => this.chats.select(chat),
    close: (chat) => this.chats.close(chat),
    saveDraft: (chat, change) => this.chats.saveDraft(chat, change),
    focused: () => (this.wasLastFocused = true),
    listAttachments: pickers.attachments,
    attach: (command) => this.keepingFocus(pickers.attach(command)),
    copy: (text) => vscode.env.clipboard.writeText(text),
    open: async (uri, line) => {
      const selection = line === undefined || line === null ? undefined : new vscode.Range(line, 0, line, 0);
      await vscode.commands.executeCommand("vscode.open", vscode.Uri.parse(uri), {
        selection,
        viewColumn: this.surface.columnForFiles,
      });
    },
    openDiff: async (chat, uri) => {
      const files = [...(this.chats.all.get(chat)?.changes.values() ?? [])];
      const file = files.find((one) => one.uri === uri);
      if (file) await openDiff(file, { viewColumn: this.surface.columnForFiles });
      else if (!uri) await openAllDiffs(files);
    },
    insert: async (text) => {
      const editor = vscode.window.activeTextEditor ?? vscode.window.visibleTextEditors[0];
      if (!editor) throw new Error("Open a file to insert the code into.");
      await editor.edit((edit) => edit.replace(editor.selection, text));
    },
    terminal: (command) => {
      const terminal = vscode.window.createTerminal("pi");
      terminal.show();
      terminal.sendText(command.replace(/\p{Cc}/gu, " "), false); // The user presses Enter.
    },
  };

  private async answer({ id, name, values }: Call, page: vscode.Webview): Promise<void> {
    // A page that has been replaced gets no answer, and the next would take it for one to a call of its own.
    const reply = (message: ToWebview) => this.page === page && this.post(message);
    try {
      const method = this.host[name] as (...values: unknown[]) => unknown;
      reply({ type: "reply", id, result: await method(...values) });
    } catch (error) {
      const { message, data } = error as Error & { data?: Problem };
      reply({ type: "reply", id, error: { message, isSetup: !!data?.command } });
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
    this.surface.badge = chats.reduce((sum, chat) => sum + chat.state.questions, 0);
  }

  private post(message: ToWebview): void {
    if (this.unsent) this.unsent.push(message);
    else void this.page?.postMessage(message);
  }
}
