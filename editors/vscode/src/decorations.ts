// pi's work, drawn in the editors: the selection that a run is about, and the unreviewed hunks.
import * as vscode from "vscode";
import { sameUri } from "./buffers";
import type { Chats } from "./chats";
import type { Hunk } from "./protocol";

const color = (id: string) => new vscode.ThemeColor(id);

function removedLines({ removed }: Hunk, language: string) {
  const fence = "`".repeat(Math.max(3, ...(removed.join("\n").match(/`+/g) ?? []).map((run) => run.length + 1)));
  return new vscode.MarkdownString(`pi removed:\n${fence}${language}\n${removed.join("\n")}\n${fence}`);
}

export function decorate(chats: Chats): vscode.Disposable {
  const create = (options: vscode.DecorationRenderOptions) =>
    vscode.window.createTextEditorDecorationType({ isWholeLine: true, ...options });
  const working = create({ backgroundColor: color("editor.rangeHighlightBackground") });
  const writing = create({
    after: { contentText: "pi is editing here", color: color("editorCodeLens.foreground"), margin: "0 0 0 3ch" },
  });
  const added = create({
    backgroundColor: color("diffEditor.insertedLineBackground"),
    borderColor: color("editorGutter.addedBackground"),
    borderStyle: "solid",
    borderWidth: "0 0 0 2px",
    overviewRulerColor: color("editorOverviewRuler.addedForeground"),
  });
  const removed = create({
    borderColor: color("editorGutter.deletedBackground"),
    borderStyle: "solid",
    borderWidth: "1px 0 0 0",
    overviewRulerColor: color("editorOverviewRuler.deletedForeground"),
    after: { color: color("editorGutter.deletedBackground"), margin: "0 0 0 3ch", fontStyle: "italic" },
  });

  function draw(editor: vscode.TextEditor) {
    const { uri, version, languageId } = editor.document;
    const open = [...chats.all.values()];
    const anchors = open.flatMap(({ state }) => state.anchors).filter((anchor) => sameUri(anchor.uri, uri));
    editor.setDecorations(
      working,
      anchors.map(({ range }) => new vscode.Range(range.start.line, 0, range.end.line, 0)),
    );
    const edits = anchors.filter(({ kind }) => kind === "edit");
    editor.setDecorations(
      writing,
      edits.map(({ range }) => new vscode.Range(range.start.line, 0, range.start.line, 0)),
    );
    const files = open.flatMap(({ changes }) => [...changes.values()]).filter((file) => sameUri(file.uri, uri));
    // If the user has typed since, the old decorations have followed, and new hunks are on their way.
    if (files.some((file) => (file.version ?? version) !== version)) return;
    const hunks = files.flatMap((file) => file.hunks);
    const grown = hunks.filter(({ start, end }) => end > start);
    editor.setDecorations(
      added,
      grown.map(({ start, end }) => new vscode.Range(start, 0, end - 1, 0)),
    );
    const marks = hunks
      .filter((hunk) => hunk.removedCount && editor.viewColumn) // A diff, which has no column, shows the lines.
      .map((hunk) => {
        const count = hunk.removedCount;
        return {
          range: editor.document.lineAt(Math.min(hunk.start, editor.document.lineCount - 1)).range,
          hoverMessage: removedLines(hunk, languageId),
          renderOptions: { after: { contentText: `−${count} line${count === 1 ? "" : "s"}` } },
        };
      });
    editor.setDecorations(removed, marks);
  }

  const drawAll = () => vscode.window.visibleTextEditors.forEach(draw);
  const listeners = [chats.onDidChange(drawAll), vscode.window.onDidChangeVisibleTextEditors(drawAll)];
  return vscode.Disposable.from(working, writing, added, removed, ...listeners);
}
