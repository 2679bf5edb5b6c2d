// The open chats, and which of them is shown. The server stores them, and lists them whenever it has started.
import * as vscode from "vscode";
import { closeDiff } from "./diffs";
import { chipsOf, type DraftChange, type SavedDraft } from "./messages";
import { takeOverVersion1 } from "./migration";
import { applyReview, byUri } from "./review";
import type { ChangedFile, ChatState, OpenChatParams, Problem, ReviewChanged, Snapshot } from "./protocol";
import { retry } from "./retry";
import type { Server } from "./server";

export interface Chat {
  id: string;
  /** That of a chat which a server that has stopped had no reason to store. This one is in its place. */
  previousId?: string;
  uri: string;
  state: ChatState;
  changes: Map<string, ChangedFile>;
  draft?: SavedDraft;
}

export class Chats {
  readonly all = new Map<string, Chat>();
  current?: Chat;
  problem?: Problem;
  /** Counts the servers. What one has sent does not follow on from the one before. */
  generation = 0;
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changed.event;
  private listing?: Promise<void>;
  private opening?: Promise<Chat>;
  /** The chat that the server asked to show, until its snapshot has come or another chat is chosen. */
  private wanted?: string;

  constructor(
    private readonly server: Server,
    private readonly storage: vscode.Memento,
  ) {
    server.on({
      "pi/stateChanged": ({ chat, state }) => this.update(chat, (known) => (known.state = state)),
      "pi/reviewChanged": (change) => this.onReview(change),
      "pi/chatsChanged": () => this.takeList(false),
    });
    server.whenStarted((isRestart) => {
      if (isRestart) this.listing = this.wanted = undefined;
      this.restore().catch(() => {});
    });
  }

  /** The current chat, opened if there is none. */
  async ensure(): Promise<Chat> {
    await this.restore();
    return this.current ?? (this.opening ??= this.open({}).finally(() => (this.opening = undefined)));
  }

  async open(params: OpenChatParams, restored?: Pick<Chat, "previousId" | "draft">): Promise<Chat> {
    const active = vscode.window.activeTextEditor?.document.uri;
    const cwd = active && vscode.workspace.getWorkspaceFolder(active)?.uri.fsPath;
    try {
      return this.makeCurrent(await this.server.request("pi/openChat", { cwd, needsPi: false, ...params }), restored);
    } catch (error) {
      const { message, data } = error as Error & { data?: Problem };
      this.problem = this.current ? undefined : (data ?? { message });
      this.changed.fire();
      throw error;
    }
  }

  async select(id: string): Promise<void> {
    this.makeCurrent(await this.server.request("pi/getSnapshot", { chat: id }));
  }

  /** Selects a chat on the server's request. There is no click to repeat if that fails, so it is tried again. */
  async show(id: string): Promise<void> {
    this.wanted = id;
    await retry(
      () => this.select(id),
      () => this.wanted === id && this.current?.id !== id,
      (error) => vscode.window.showErrorMessage(`pi cannot show the chat yet. ${error.message}`),
    );
  }

  async close(id: string): Promise<void> {
    const detail = this.all.get(id)?.state.closeWarning;
    if (detail && !(await vscode.window.showWarningMessage("Close this chat?", { modal: true, detail }, "Close")))
      return;
    this.forget(id);
    await this.server.request("pi/closeChat", { chat: id });
    await this.ensure();
  }

  saveDraft(id: string, { text, serial, items, images }: DraftChange): void {
    const chat = this.all.get(id);
    if (!chat) return;
    const old = chat.draft?.chips ?? [];
    const chips = [...(items ?? old.filter(({ item }) => item)), ...(images ?? old.filter(({ image }) => image))];
    chat.draft = { text, serial, chips };
    void this.server.inform("pi/saveDraft", {
      chat: id,
      message: text,
      serial,
      context: items?.flatMap(({ item }) => item ?? []),
      images: images?.flatMap(({ image }) => image ?? []),
    });
  }

  restore(): Promise<void> {
    return (this.listing ??= this.takeList(true).catch((error: unknown) => {
      this.listing = undefined;
      this.problem = this.current ? undefined : { message: (error as Error).message };
      this.changed.fire();
      throw error;
    }));
  }

  private async takeList(isNewServer: boolean): Promise<void> {
    await takeOverVersion1(this.storage, this.server);
    const { chats } = await this.server.request("pi/listChats", {});
    const [shown, listed] = [this.current, new Set(chats.map(({ chat }) => chat))];
    for (const { chat: id, uri, state, changes, draft } of [...chats].sort((a, b) => a.openedAt - b.openedAt)) {
      const saved = { text: draft.draft.message, chips: chipsOf(draft), serial: draft.serial };
      const known = this.all.get(id);
      this.all.set(id, Object.assign(known ?? { id, draft: saved }, { uri, state, changes: byUri(changes) }));
      if (known && isNewServer) this.saveAgain(known);
    }
    if (isNewServer) this.generation++;
    if (shown && isNewServer && !listed.has(shown.id)) {
      const draft = shown.draft && { ...shown.draft, serial: 0 };
      const chat = await this.open({ cwd: shown.state.cwd, orNew: true }, { previousId: shown.id, draft });
      listed.add(chat.id);
      this.saveAgain(chat);
    }
    for (const id of [...this.all.keys()].filter((id) => !listed.has(id))) this.forget(id);
    this.current ??= this.all.get(chats.at(-1)?.chat ?? "");
    this.changed.fire();
    if (shown && !this.current) await this.open({});
  }

  /** The user may have typed while there was no server. */
  private saveAgain({ id, draft }: Chat): void {
    const [items, images] = [draft?.chips.filter(({ item }) => item), draft?.chips.filter(({ image }) => image)];
    if (draft) this.saveDraft(id, { ...draft, items, images });
  }

  private forget(id: string): void {
    this.all.delete(id);
    if (this.current?.id === id) this.current = [...this.all.values()].at(-1);
    this.changed.fire();
  }

  private update(id: string, change: (chat: Chat) => unknown): void {
    const chat = this.all.get(id);
    if (chat) change(chat);
    this.changed.fire();
  }

  private makeCurrent({ chat: id, uri, state, changes }: Snapshot, restored?: Partial<Chat>): Chat {
    const chat = this.all.get(id) ?? { id, uri, state, changes: byUri(changes) };
    this.all.set(id, (this.current = Object.assign(chat, restored)));
    this.problem = this.wanted = undefined;
    this.changed.fire();
    return chat;
  }

  private onReview(change: ReviewChanged): void {
    this.update(change.chat, ({ changes }) => {
      const bases = change.settled.map((uri) => changes.get(uri)?.baseUri);
      applyReview(changes, change);
      for (const base of bases) closeDiff(base, !changes.size);
    });
  }
}
