// The first release kept the open chats in the workspace's state. They are handed to the server, once.
import type * as vscode from "vscode";
import type { SavedDraft } from "./messages";
import type { Server } from "./server";

interface Version1 {
  version: 1;
  chats: { cwd?: string; sessionFile?: string; draft?: SavedDraft; current: boolean }[];
}

export async function takeOverVersion1(storage: vscode.Memento, server: Server): Promise<void> {
  const chats = [...(storage.get<Version1>("chats")?.chats ?? [])].sort(
    (a, b) => Number(a.current) - Number(b.current),
  );
  for (let next; (next = chats.shift());) {
    const { cwd, sessionFile, draft } = next;
    const { chat } = await server.request("pi/openChat", { cwd, sessionFile, orNew: true, needsPi: false });
    if (draft?.text || draft?.chips.length) {
      const [context, images] = [
        draft.chips.flatMap(({ item }) => item ?? []),
        draft.chips.flatMap(({ image }) => image ?? []),
      ];
      await server.request("pi/saveDraft", { chat, message: draft.text, serial: 0, context, images });
    }
    await storage.update("chats", chats.length ? { version: 1, chats } : undefined);
  }
}
