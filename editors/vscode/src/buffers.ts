// Saving on the server's request, naming files' encodings, and reporting diagnostics.
import { statSync, utimesSync } from "node:fs";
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

function statusOf({ uri }: vscode.TextDocument) {
  try {
    return uri.scheme === "file" ? statSync(uri.fsPath, { bigint: true }) : undefined;
  } catch {
    return undefined;
  }
}

/** The stamp of a document's file, as the server writes one. */
function stampOf(document: vscode.TextDocument): string | undefined {
  const status = statusOf(document);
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
  server.whenStarted(() => vscode.workspace.textDocuments.forEach(name));
  return vscode.Disposable.from(
    vscode.workspace.onDidOpenTextDocument(name),
    vscode.workspace.onDidChangeTextDocument(({ document }) => nameIfChanged(document)),
    vscode.workspace.onDidSaveTextDocument(nameIfChanged),
  );
}

/**
 * Lets the user save with no conflict over a newer file whose changes the document has.
 *
 * VS Code cannot be told of that, and goes by the file's time. So as such a save begins, the file is given a time that
 * VS Code already knows. The save then sets a new one, and a write in between is still found.
 */
function acceptNewerFiles(server: Server): vscode.Disposable {
  const knownTimes = new WeakMap<vscode.TextDocument, Date>();
  const accepted = new WeakMap<vscode.TextDocument, string>();
  function noteTime(document: vscode.TextDocument) {
    accepted.delete(document);
    const status = statusOf(document);
    if (status) knownTimes.set(document, new Date(Number(status.mtimeMs) - 1));
  }
  function backdate(document: vscode.TextDocument) {
    const [time, stamp] = [knownTimes.get(document), accepted.get(document)];
    accepted.delete(document);
    if (!time || !stamp || !document.isDirty || stamp !== stampOf(document)) return;
    try {
      if (Number(statusOf(document)?.mtimeMs) > time.getTime()) utimesSync(document.uri.fsPath, new Date(), time);
    } catch {
      // It is another user's file. VS Code asks what to do.
    }
  }
  server.on({
    "pi/acceptFile": ({ uri, stamp }) => {
      const document = documentAt(uri);
      if (document) accepted.set(document, stamp);
    },
  });
  vscode.workspace.textDocuments.forEach(noteTime);
  return vscode.Disposable.from(
    vscode.workspace.onDidOpenTextDocument(noteTime),
    vscode.workspace.onDidSaveTextDocument(noteTime),
    vscode.workspace.onWillSaveTextDocument(({ document }) => backdate(document)),
  );
}

export function serveBuffers(server: Server): vscode.Disposable {
  // VS Code can skip formatting only for the active editor. The server writes the file of any other,
  // and it is marked as saved when it next becomes active, unless it has changed again.
  const written = new WeakMap<vscode.TextDocument, number>();

  async function save({ uri, stamp }: SaveParams): Promise<null> {
    const document = documentAt(uri);
    if (!document) throw new Error("the document is closed");
    if (stamp && stamp !== stampOf(document)) throw new Error("the file has changed");
    // VS Code never saves over a newer file unasked, whatever `overwrite` allows.
    if (!changesOnSave(document)) await document.save();
    else if (vscode.window.activeTextEditor?.document === document) await saveActiveAsItIs();
    if (!document.isDirty || document.isClosed) return null;
    written.set(document, document.version);
    throw new Error("VS Code did not save it");
  }

  server.on({
    "pi/save": save,
    "pi/reload": () => null, // VS Code does that by itself.
    "pi/diagnostics": () => ({
      items: vscode.languages
        .getDiagnostics()
        .map(([uri, found]): ContextItem => ({ uri: uri.toString(), diagnostics: found.map(wireDiagnostic) })),
    }),
  });
  return vscode.Disposable.from(
    nameEncodings(server),
    acceptNewerFiles(server),
    vscode.window.onDidChangeActiveTextEditor((editor) => {
      if (editor?.document.isDirty && written.get(editor.document) === editor.document.version) void saveActiveAsItIs();
    }),
  );
}
