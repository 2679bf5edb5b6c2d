// Choosing, through quick picks. The server supplies the items.
import * as vscode from "vscode";
import type { Chats } from "./chats";
import type { Choice, Pick } from "./protocol";
import type { Server } from "./server";

/** Escapes a text for a label, where `$(name)` would become an icon. */
export const literal = (text: string) => text.replaceAll("$(", "\\$(");

async function pick<T>(title: string, found: Promise<T[]>, describe: (value: T) => [string, string, boolean?]) {
  const items = found.then((values) =>
    values.map((value) => {
      const [label, description, isCurrent] = describe(value);
      const iconPath = new vscode.ThemeIcon(isCurrent ? "check" : "blank");
      return { label: literal(label), description: literal(description), iconPath, value };
    }),
  );
  return (await vscode.window.showQuickPick(items, { title, placeHolder: "Type to search", matchOnDescription: true }))
    ?.value;
}

export async function choose(server: Server, params: Pick): Promise<void> {
  const { title, choices } = await server.request("pi/getChoices", params);
  if (!choices.length) return void vscode.window.showInformationMessage(`${title}: there is nothing to choose from.`);
  const choice = await pick(title, Promise.resolve(choices), (one) => [one.label, one.detail, one.current]);
  if (choice) await server.command("pi.send", { chat: params.chat, message: choice.message });
}

export function chat(chats: Chats) {
  const found = Promise.resolve([...chats.all.values()]);
  return pick("Chats", found, (one) => [one.state.title, one.state.standingText, one === chats.current]);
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
