// Where the user is, and what they can attach: a selection in any editor or terminal, and a terminal's output.
import * as vscode from "vscode";
import { wireDiagnostic, wireRange } from "./buffers";
import type { ContextItem, TerminalTextParams } from "./protocol";
import { type Server, SYNCED } from "./server";

const PLACE_DELAY_MS = 50;
const TERMINAL_CHARACTERS = 64 * 1024;

function itemOf(document: vscode.TextDocument, range?: vscode.Range): ContextItem {
  const { uri } = document;
  const item = { uri: uri.toString(), range: range && wireRange(range) };
  const cells = vscode.workspace.notebookDocuments.flatMap((notebook) => notebook.getCells());
  const cell = uri.scheme === "vscode-notebook-cell" ? cells.find((one) => one.document === document) : undefined;
  if (cell) return { ...item, name: `${cell.notebook.uri.toString()}, cell ${cell.index + 1}` };
  if (SYNCED.includes(uri.scheme)) return item;
  return { ...item, name: `${uri.path.split("/").at(-1)} (${uri.scheme})`, text: document.getText(range) };
}

/** The selection, or the whole file if there is none. */
export function here({ whole = false, withDiagnostics = false } = {}): ContextItem {
  const editor = vscode.window.activeTextEditor;
  if (!editor) throw new Error("Open a file first.");
  const selection = whole || editor.selection.isEmpty ? undefined : editor.selection;
  const problems = vscode.languages.getDiagnostics(editor.document.uri);
  return {
    ...itemOf(editor.document, selection),
    diagnostics: withDiagnostics
      ? problems.filter(({ range }) => !selection || selection.intersection(range)).map(wireDiagnostic)
      : undefined,
  };
}

/** No API gives a terminal's text, so it goes through the clipboard, whose own text is put back. */
async function copiedBy(...commands: string[]): Promise<string> {
  const { clipboard } = vscode.env;
  const before = await clipboard.readText();
  await clipboard.writeText("");
  for (const command of commands) await vscode.commands.executeCommand(`workbench.action.terminal.${command}`);
  const text = await clipboard.readText();
  await clipboard.writeText(before);
  return text;
}

export async function terminalSelection(): Promise<ContextItem> {
  const text = await copiedBy("copySelection");
  if (!text) throw new Error("Select some text in the terminal first.");
  return { uri: "terminal:", name: `terminal ${vscode.window.activeTerminal?.name ?? ""}`.trim(), text };
}

function reportPlace(server: Server): vscode.Disposable {
  let latest: ContextItem | undefined;
  let told: string | undefined;
  let timer: NodeJS.Timeout | undefined;
  function note() {
    const editor = vscode.window.activeTextEditor;
    if (editor && SYNCED.includes(editor.document.uri.scheme)) latest = itemOf(editor.document, editor.selection);
    else if (!vscode.window.visibleTextEditors.some(({ document }) => document.uri.toString() === latest?.uri))
      latest = undefined;
    timer ??= setTimeout(() => void flush(), PLACE_DELAY_MS);
  }
  async function flush() {
    timer = void clearTimeout(timer);
    if (told === (told = JSON.stringify(latest ?? null))) return;
    await server.inform("pi/setActivePlace", { item: latest });
  }
  server.beforeRequest = flush;
  server.whenStarted(() => ((told = undefined), note()));
  return vscode.Disposable.from(
    vscode.window.onDidChangeActiveTextEditor(note),
    vscode.window.onDidChangeVisibleTextEditors(note),
    vscode.window.onDidChangeTextEditorSelection(note),
  );
}

async function terminalText({ isPreview }: TerminalTextParams): Promise<string | null> {
  if (!vscode.window.activeTerminal) return null;
  return isPreview
    ? ""
    : (await copiedBy("selectAll", "copySelection", "clearSelection")).trimEnd().slice(-TERMINAL_CHARACTERS);
}

export function serveContext(server: Server): vscode.Disposable {
  server.on({ "pi/terminalText": terminalText });
  return reportPlace(server);
}
