// Saving on the server's request, and reporting diagnostics.
import * as vscode from "vscode";
import type { ContextItem, Diagnostic } from "./protocol";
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

export function serveBuffers(server: Server): vscode.Disposable {
  // VS Code can skip formatting only for the active editor. The server writes the file of any other,
  // and it is marked as saved when it next becomes active, unless it has changed again.
  const written = new WeakMap<vscode.TextDocument, number>();

  async function save(uri: string): Promise<null> {
    const document = documentAt(uri);
    if (!document) throw new Error("the document is closed");
    // VS Code never saves over a newer file unasked, whatever `overwrite` allows.
    if (!changesOnSave(document)) await document.save();
    else if (vscode.window.activeTextEditor?.document === document) await saveActiveAsItIs();
    if (!document.isDirty) return null;
    written.set(document, document.version);
    throw new Error("VS Code did not save it");
  }

  server.on({
    "pi/save": ({ uri }) => save(uri),
    "pi/reload": () => null, // VS Code does that by itself.
    "pi/diagnostics": () => ({
      items: vscode.languages
        .getDiagnostics()
        .map(([uri, found]): ContextItem => ({ uri: uri.toString(), diagnostics: found.map(wireDiagnostic) })),
    }),
  });
  return vscode.window.onDidChangeActiveTextEditor((editor) => {
    if (editor?.document.isDirty && written.get(editor.document) === editor.document.version) void saveActiveAsItIs();
  });
}
