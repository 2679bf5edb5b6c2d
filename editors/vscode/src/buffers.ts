// Saving on the server's request, naming files' encodings, and reporting diagnostics.
import { statSync } from "node:fs";
import * as vscode from "vscode";
import type { ContextItem, Diagnostic, SaveParams } from "./protocol";
import type { Server } from "./server";

export const sameUri = (uri: string, other: vscode.Uri) => vscode.Uri.parse(uri).toString() === other.toString();
export const documentAt = (uri: string) => vscode.workspace.textDocuments.find((open) => sameUri(uri, open.uri));

export function wireRange({ start, end }: vscode.Range) {
  return { start: { line: start.line, character: start.character }, end: { line: end.line, character: end.character } };
}

export function wireDiagnostic({ range, message, severity, source }: vscode.Diagnostic): Diagnostic {
  return { range: wireRange(range), message, severity: severity + 1, source };
}

function changesOnSave(document: vscode.TextDocument): boolean {
  const settings = vscode.workspace.getConfiguration(undefined, document);
  const actions = Object.values(settings.get<object>("editor.codeActionsOnSave") ?? {});
  const names = [
    "editor.formatOnSave",
    "files.trimTrailingWhitespace",
    "files.insertFinalNewline",
    "files.trimFinalNewlines",
  ];
  return names.some((name) => settings.get(name)) || actions.some((when) => when && when !== "never");
}

const saveActiveAsItIs = () => vscode.commands.executeCommand("workbench.action.files.saveWithoutFormatting");

/** The stamp of a document's file, as the server writes one. */
function stampOf(document: vscode.TextDocument): string | undefined {
  const status = statSync(document.uri.fsPath, { bigint: true, throwIfNoEntry: false });
  return status && `${status.mtimeNs}:${status.size}`;
}

/** Tells the server each open file's encoding, and again whenever that changes. */
function nameEncodings(server: Server): vscode.Disposable {
  const named = new WeakMap<vscode.TextDocument, string>();
  function name(document: vscode.TextDocument) {
    if (document.uri.scheme !== "file") return;
    named.set(document, document.encoding);
    void server.inform("pi/setFileEncoding", { uri: document.uri.toString(), encoding: document.encoding });
  }
  function nameIfChanged(document: vscode.TextDocument) {
    if (named.get(document) !== document.encoding) name(document);
  }
  server.onStart = () => vscode.workspace.textDocuments.forEach(name);
  return vscode.Disposable.from(
    vscode.workspace.onDidOpenTextDocument(name),
    vscode.workspace.onDidChangeTextDocument(({ document }) => nameIfChanged(document)),
    vscode.workspace.onDidSaveTextDocument(nameIfChanged),
  );
}

export function serveBuffers(server: Server): vscode.Disposable {
  // VS Code can skip formatting only for the active editor. The server writes the file of any other,
  // and it is marked as saved when it next becomes active, unless it has changed again.
  const written = new WeakMap<vscode.TextDocument, number>();
  // These have all that their newer file has. VS Code saves over a newer file unasked only if that has their text.
  const accepted = new WeakSet<vscode.TextDocument>();

  async function save({ uri, stamp }: SaveParams): Promise<null> {
    const document = documentAt(uri);
    if (!document) throw new Error("the document is closed");
    if (stamp && stamp !== stampOf(document)) throw new Error("the file has changed");
    accepted.delete(document); // The server has written ahead of this save, and is waiting for it.
    // VS Code never saves over a newer file unasked, whatever `overwrite` allows.
    if (!changesOnSave(document)) await document.save();
    else if (vscode.window.activeTextEditor?.document === document) await saveActiveAsItIs();
    if (!document.isDirty) return null;
    written.set(document, document.version);
    throw new Error("VS Code did not save it");
  }

  server.on({
    "pi/save": save,
    "pi/acceptFile": ({ uri }) => {
      const document = documentAt(uri);
      if (document) accepted.add(document);
    },
    "pi/reload": () => null, // VS Code does that by itself.
    "pi/diagnostics": () => ({
      items: vscode.languages
        .getDiagnostics()
        .map(([uri, found]): ContextItem => ({ uri: uri.toString(), diagnostics: found.map(wireDiagnostic) })),
    }),
  });
  return vscode.Disposable.from(
    nameEncodings(server),
    // This comes after format on save, so the server writes the text that VS Code is about to.
    vscode.workspace.onWillSaveTextDocument((event) => {
      const uri = event.document.uri.toString();
      if (accepted.has(event.document)) event.waitUntil(server.inform("pi/writeAheadOfSave", { uri }));
    }),
    vscode.workspace.onDidSaveTextDocument((document) => accepted.delete(document)),
    vscode.window.onDidChangeActiveTextEditor((editor) => {
      if (editor?.document.isDirty && written.get(editor.document) === editor.document.version) void saveActiveAsItIs();
    }),
  );
}
