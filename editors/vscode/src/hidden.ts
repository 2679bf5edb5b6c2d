// Closed files that are loaded only for the language servers. To pi-bridge they stay closed, until the user takes one.
import { existsSync } from "node:fs";
import * as vscode from "vscode";
import type * as lsp from "vscode-languageclient/node";

/** By URI. Once VS Code has loaded one, this holds what tells the server that it is open. */
const hidden = new Map<string, (() => unknown) | undefined>();
const key = ({ uri }: { uri: vscode.Uri }) => uri.toString();

export const isHidden = (document: vscode.TextDocument) => hidden.has(key(document));

/** Loads a file with no tab. VS Code lets it go again by itself, a few minutes after its last use. */
export async function load(uri: vscode.Uri): Promise<vscode.TextDocument> {
  const isLoaded = vscode.workspace.textDocuments.some((open) => key(open) === key({ uri }));
  if (!isLoaded) hidden.set(key({ uri }), undefined);
  try {
    return await vscode.workspace.openTextDocument(uri);
  } catch (error) {
    hidden.delete(key({ uri }));
    throw error;
  }
}

async function reveal(document: vscode.TextDocument): Promise<void> {
  const open = hidden.get(key(document));
  hidden.delete(key(document));
  await open?.();
}

/** By URI: the language of each that is set aside. */
const languages = new Map<string, string>();
/** Changing a document's language closes and opens it. */
const switching = new Set<string>();

async function setLanguage(document: vscode.TextDocument, language: string): Promise<void> {
  switching.add(key(document));
  await vscode.languages.setTextDocumentLanguage(document, language).then(undefined, () => {});
  switching.delete(key(document));
}

/** A document cannot be closed, and its server would go on taking its deleted file for present. As plain text it is. */
export async function setAsideDeleted(): Promise<void> {
  for (const document of vscode.workspace.textDocuments.filter((one) => isHidden(one) && !switching.has(key(one)))) {
    const [language, isThere] = [languages.get(key(document)), existsSync(document.uri.fsPath)];
    if (isThere === !language) continue;
    if (isThere) languages.delete(key(document));
    else languages.set(key(document), document.languageId);
    await setLanguage(document, language ?? "plaintext");
  }
}

export function followHidden(): vscode.Disposable {
  const watcher = vscode.workspace.createFileSystemWatcher("**/*", false, true, false);
  const look = () => void (hidden.size && setAsideDeleted());
  return vscode.Disposable.from(
    watcher,
    watcher.onDidCreate(look),
    watcher.onDidDelete(look),
    vscode.window.onDidChangeVisibleTextEditors((editors) => editors.forEach(({ document }) => void reveal(document))),
  );
}

export const hiding: lsp.Middleware = {
  didOpen: async (document, next) =>
    isHidden(document) ? void hidden.set(key(document), () => next(document)) : next(document),
  async didChange(event, next) {
    if (!isHidden(event.document)) return next(event);
    if (event.document.isDirty) await reveal(event.document); // That sends its text, with this change in it.
  },
  didSave: async (document, next) => (isHidden(document) ? undefined : next(document)),
  async didClose(document, next) {
    if (switching.has(key(document))) return;
    languages.delete(key(document));
    if (!hidden.delete(key(document))) await next(document);
  },
};
