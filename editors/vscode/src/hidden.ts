// Closed files that are loaded only for the language servers. To pi-bridge they stay closed, until the user takes one.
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

export const revealWhenShown = () =>
  vscode.window.onDidChangeVisibleTextEditors((editors) => editors.forEach(({ document }) => void reveal(document)));

export const hiding: lsp.Middleware = {
  didOpen: async (document, next) =>
    isHidden(document) ? void hidden.set(key(document), () => next(document)) : next(document),
  async didChange(event, next) {
    if (!isHidden(event.document)) return next(event);
    if (event.document.isDirty) await reveal(event.document); // That sends its text, with this change in it.
  },
  didSave: async (document, next) => (isHidden(document) ? undefined : next(document)),
  didClose: async (document, next) => (hidden.delete(key(document)) ? undefined : next(document)),
};
