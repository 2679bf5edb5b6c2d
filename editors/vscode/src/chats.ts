// The open chats, which of them is shown, and bringing them back after a reload or a crash.
import * as vscode from "vscode";
import { closeDiff } from "./diffs";
import type { SavedDraft } from "./messages";
import { applyReview, byUri } from "./review";
import type { ChangedFile, ChatState, OpenChatParams, Problem, ReviewChanged, Snapshot } from "./protocol";
import { retry } from "./retry";
import type { Server } from "./server";

export interface Chat {
  id: string;
  /** Its id under a server that has stopped. */
  previousId?: string;
  uri: string;
  state: ChatState;
  changes: Map<string, ChangedFile>;
  draft?: SavedDraft;
}

/** What a chat keeps when it is opened again. */
type Restored = Pick<Chat, "previousId" | "draft">;

/** The chats to reopen after a reload, as kept in the workspace's state. docs/safety.md describes it. */
interface Stored {
  version: 1;
  chats: (OpenChatParams & { draft?: SavedDraft; current: boolean })[];
}

export class Chats {
  readonly all = new Map<string, Chat>();
  current?: Chat;
  problem?: Problem;
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changed.event;
  private restoring?: Promise<void>;
  private opening?: Promise<Chat>;
  private unrestored: (Stored["chats"][number] & { previousId?: string })[];
  private lastStored = "";
  /** The chat that the server asked to show, until its snapshot has come or another chat is chosen. */
  private wanted?: string;

  constructor(
    private readonly server: Server,
    private readonly storage: vscode.Memento,
  ) {
    this.unrestored = storage.get<Stored>("chats")?.chats ?? [];
    server.on({
      "pi/stateChanged": ({ chat, state }) => this.update(chat, (known) => (known.state = state)),
      "pi/reviewChanged": (change) => this.onReview(change),
    });
    server.onRestart = () => {
      const reopened = [...this.all.values()].map((chat) => ({ ...this.storedForm(chat), previousId: chat.id }));
      this.unrestored = [...reopened, ...this.unrestored];
      this.all.clear();
      this.current = this.restoring = this.wanted = undefined;
      this.restore().catch(() => {});
    };
  }

  /** The current chat, opened if there is none. */
  async ensure(): Promise<Chat> {
    await this.restore();
    return this.current ?? (this.opening ??= this.open({}).finally(() => (this.opening = undefined)));
  }

  async open(params: OpenChatParams, restored?: Restored): Promise<Chat> {
    const active = vscode.window.activeTextEditor?.document.uri;
    const cwd = active && vscode.workspace.getWorkspaceFolder(active)?.uri.fsPath;
    try {
      return this.makeCurrent(await this.server.request("pi/openChat", { cwd, ...params }), restored);
    } catch (error) {
      const { message, data } = error as Error & { data?: Problem };
      this.problem = this.current ? undefined : (data ?? { message });
      this.storeAndNotify();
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
    this.all.delete(id);
    if (this.current?.id === id) this.current = [...this.all.values()].at(-1);
    this.storeAndNotify();
    await this.server.request("pi/closeChat", { chat: id });
    await this.ensure();
  }

  update(id: string, change: (chat: Chat) => unknown): void {
    const chat = this.all.get(id);
    if (chat) change(chat);
    this.storeAndNotify();
  }

  restore(): Promise<void> {
    return (this.restoring ??= this.reopen().catch((error: unknown) => {
      this.restoring = undefined;
      throw error;
    }));
  }

  private async reopen(): Promise<void> {
    this.unrestored.sort((a, b) => Number(a.current) - Number(b.current));
    for (let next; (next = this.unrestored[0]);) {
      const { cwd, sessionFile, draft, previousId } = next;
      await this.open({ cwd, sessionFile, orNew: true }, { previousId, draft: draft && { ...draft, serial: 0 } });
      this.unrestored.shift();
      this.storeAndNotify();
    }
  }

  private makeCurrent({ chat: id, uri, state, changes }: Snapshot, restored?: Restored): Chat {
    const chat = this.all.get(id) ?? { id, uri, state, changes: byUri(changes) };
    this.all.set(id, (this.current = Object.assign(chat, restored)));
    this.problem = this.wanted = undefined;
    this.storeAndNotify();
    return chat;
  }

  private onReview(change: ReviewChanged): void {
    this.update(change.chat, ({ changes }) => {
      for (const uri of change.settled) closeDiff(changes.get(uri)?.baseUri);
      applyReview(changes, change);
    });
  }

  private storedForm({ id, state, draft }: Chat): Stored["chats"][number] {
    return { cwd: state.cwd, sessionFile: state.sessionFile, draft, current: id === this.current?.id };
  }

  private storeAndNotify(): void {
    const open = [...this.all.values()].map((chat) => this.storedForm(chat));
    const waiting = this.unrestored.map((chat) => ({ ...chat, previousId: undefined }));
    const stored: Stored = { version: 1, chats: [...open, ...waiting] };
    const text = JSON.stringify(stored);
    if (text !== this.lastStored) void this.storage.update("chats", stored);
    this.lastStored = text;
    this.changed.fire();
  }
}
