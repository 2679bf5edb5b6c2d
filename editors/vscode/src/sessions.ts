// The picker of stored sessions. The server searches them, since it has their prompts.
import * as vscode from "vscode";
import { literal, sessionName, type Show } from "./pickers";
import type { StoredSession } from "./protocol";
import type { Server } from "./server";

type Item = vscode.QuickPickItem & { session: StoredSession };

const button = (icon: string, tooltip: string) => ({ iconPath: new vscode.ThemeIcon(icon), tooltip });
const [RENAME, DELETE] = [button("edit", "Rename"), button("trash", "Delete")];
const [ALL_FOLDERS, THIS_FOLDER] = [button("folder-library", "Show all folders"), button("folder", "Show this folder")];

const itemOf = (session: StoredSession): Item => ({
  label: literal(session.name ?? session.firstMessage),
  description: literal(session.excerpt ?? (session.name ? session.firstMessage : "")),
  detail: literal(session.detail),
  buttons: [RENAME, DELETE],
  alwaysShow: true,
  session,
});

async function change(
  server: Server,
  show: Show,
  { sessionFile, name, firstMessage }: StoredSession,
  how: unknown,
): Promise<void> {
  if (how === RENAME) {
    const given = await sessionName(name, show);
    if (given) await server.request("pi/renameSession", { sessionFile, name: given });
    return;
  }
  const detail = `“${name ?? firstMessage}” goes to the trash, if there is one. Its review and undo are deleted.`;
  if (await vscode.window.showWarningMessage("Delete this session?", { modal: true, detail }, "Delete"))
    await server.request("pi/deleteSession", { sessionFile });
}

export async function pickSession(
  server: Server,
  show: Show,
  cwd?: string,
  everywhere = false,
  query = "",
): Promise<StoredSession | undefined> {
  const picker = vscode.window.createQuickPick<Item>();
  Object.assign(picker, {
    title: "Resume a session",
    placeholder: "Search names and prompts",
    value: query,
    sortByLabel: false,
  });
  async function search() {
    if (picker.busy) return;
    const asked = { cwd, everywhere, query: picker.value };
    Object.assign(picker, { busy: true, buttons: [everywhere ? THIS_FOLDER : ALL_FOLDERS] });
    const { sessions } = await server.request("pi/listSessions", asked).finally(() => (picker.busy = false));
    if (asked.query !== picker.value || asked.everywhere !== everywhere) await search();
    else picker.items = sessions.map(itemOf);
  }
  const answer = new Promise<{ item?: Item; button?: unknown }>((resolve, reject) => {
    const searchAgain = () => void search().catch(reject);
    picker.onDidChangeValue(searchAgain);
    picker.onDidTriggerButton(() => ((everywhere = !everywhere), searchAgain()));
    picker.onDidTriggerItemButton(resolve);
    picker.onDidAccept(() => picker.busy || resolve({ item: picker.selectedItems[0] }));
    searchAgain();
  });
  const chosen = await show(picker, answer);
  if (!chosen?.item || !chosen.button) return chosen?.item?.session;
  await change(server, show, chosen.item.session, chosen.button);
  return pickSession(server, show, cwd, everywhere, picker.value);
}
