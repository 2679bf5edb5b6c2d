// Choosing, through quick picks. The server supplies the items.
import * as vscode from "vscode";
import type { Chats } from "./chats";
import type { Choice, Pick } from "./protocol";
import type { Server } from "./server";

/** Escapes a text for a label, where `$(name)` would become an icon. */
export const literal = (text: string) => text.replaceAll("$(", "\\$(");

/** Shows a picker until it has an answer or is closed, and then disposes of it. */
export type Show = <T>(picker: vscode.QuickInput, answer: Promise<T>) => Promise<T | undefined>;

function pick<T>(show: Show, title: string, values: T[], describe: (value: T) => [string, string, boolean?]) {
  const picker = vscode.window.createQuickPick<vscode.QuickPickItem & { value: T }>();
  const items = values.map((value) => {
    const [label, description, isCurrent] = describe(value);
    const iconPath = new vscode.ThemeIcon(isCurrent ? "check" : "blank");
    return { label: literal(label), description: literal(description), iconPath, value };
  });
  Object.assign(picker, { title, items, placeholder: "Type to search", matchOnDescription: true });
  const chosen = new Promise<T>((resolve) =>
    picker.onDidAccept(() => picker.selectedItems[0] && resolve(picker.selectedItems[0].value)),
  );
  return show(picker, chosen);
}

export async function choose(server: Server, params: Pick, show: Show): Promise<void> {
  const { title, choices } = await server.request("pi/getChoices", params);
  if (!choices.length) return void vscode.window.showInformationMessage(`${title}: there is nothing to choose from.`);
  const choice = await pick(show, title, choices, (one) => [one.label, one.detail, one.current]);
  if (choice) await server.command("pi.send", { chat: params.chat, message: choice.message });
}

export const chat = (chats: Chats, show: Show) =>
  pick(show, "Chats", [...chats.all.values()], (one) => [
    one.state.title,
    one.state.standingText,
    one === chats.current,
  ]);

export function sessionName(value: string | undefined, show: Show): Promise<string | undefined> {
  const box = Object.assign(vscode.window.createInputBox(), { title: "Rename the session", value: value ?? "" });
  return show(box, new Promise<string>((resolve) => box.onDidAccept(() => resolve(box.value))));
}

/** Each choice's message is what `attach` takes. */
export function attachments(): Choice[] {
  const ofTheFile = {
    "The selection": "pi.askAboutSelection",
    "The current file": "pi.attachFile",
    "The current file's problems": "pi.attachDiagnostics",
  };
  const all = { ...(vscode.window.activeTextEditor && ofTheFile), "Another file or an image…": "" };
  return Object.entries(all).map(([label, message]) => ({ label, message, detail: "", current: false }));
}

export async function attach(command: string): Promise<void> {
  if (command) return vscode.commands.executeCommand(command);
  const files = await vscode.window.showOpenDialog({ canSelectMany: true, openLabel: "Attach" });
  for (const uri of files ?? []) await vscode.commands.executeCommand("pi.attachFile", uri);
}
