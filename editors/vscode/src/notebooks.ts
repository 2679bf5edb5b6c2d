// Showing the server an open notebook's cells, and making its edits in them.
import * as vscode from "vscode";
import { sameUri } from "./buffers";
import type { Cell, CellEdit, EditNotebookParams } from "./protocol";
import type { Server } from "./server";

const { Code, Markup } = vscode.NotebookCellKind;
const notebookAt = (uri: string) => vscode.workspace.notebookDocuments.find((open) => sameUri(uri, open.uri));

function wireCell({ kind, document, metadata }: vscode.NotebookCell): Cell {
  return {
    kind: kind === Markup ? "markdown" : document.languageId === "raw" ? "raw" : "code",
    source: document.getText().replaceAll("\r\n", "\n"),
    id: typeof metadata.id === "string" ? metadata.id : undefined,
  };
}

/** Replaces only what differs, which leaves the cursor where it is. */
function textEdit(document: vscode.TextDocument, wanted: string): vscode.TextEdit {
  const [old, text] = [
    document.getText(),
    document.eol === vscode.EndOfLine.CRLF ? wanted.replaceAll("\n", "\r\n") : wanted,
  ];
  let [head, tail] = [0, 0];
  while (head < Math.min(old.length, text.length) && old[head] === text[head]) head++;
  head = old.lastIndexOf("\n", head - 1) + 1 > head ? 0 : old.lastIndexOf("\n", head - 1) + 1;
  while (tail < Math.min(old.length, text.length) - head && old.at(-1 - tail) === text.at(-1 - tail)) tail++;
  while (tail && old.at(-1 - tail) !== "\n") tail--;
  const range = new vscode.Range(document.positionAt(head), document.positionAt(old.length - tail));
  return vscode.TextEdit.replace(range, text.slice(head, text.length - tail));
}

async function edit({ uri, edits }: EditNotebookParams): Promise<boolean> {
  const notebook = notebookAt(uri);
  const cells = notebook?.getCells() ?? [];
  const fits = ({ index, old }: CellEdit) =>
    index <= cells.length &&
    old.every(({ source }, at) => cells[index + at] && wireCell(cells[index + at]!).source === source);
  if (!notebook || !edits.every(fits)) return false;
  const language = cells.find((cell) => wireCell(cell).kind === "code")?.document.languageId ?? "python";
  const data = ({ kind, source, id }: Cell) =>
    Object.assign(
      new vscode.NotebookCellData(kind === "markdown" ? Markup : Code, source, kind === "code" ? language : kind),
      {
        metadata: id ? { id, metadata: {} } : { metadata: {} },
      },
    );
  const whole = new vscode.WorkspaceEdit();
  for (const { index, old, new: wanted, inPlace } of [...edits].reverse()) {
    const document = cells[index]?.document;
    if (inPlace && document) whole.set(document.uri, [textEdit(document, wanted[0]?.source ?? "")]);
    else
      whole.set(notebook.uri, [
        vscode.NotebookEdit.replaceCells(new vscode.NotebookRange(index, index + old.length), wanted.map(data)),
      ]);
  }
  if (edits.length && !(await vscode.workspace.applyEdit(whole))) return false;
  // An edit that is made counts, whether or not it could be saved.
  if (!(await notebook.save()) && notebook.isDirty && !edits.length)
    throw new Error("VS Code did not save the notebook");
  return true;
}

export function serveNotebooks(server: Server): void {
  server.on({
    "pi/getNotebook": ({ uri }) => {
      const notebook = notebookAt(uri);
      return notebook ? { isModified: notebook.isDirty, cells: notebook.getCells().map(wireCell) } : null;
    },
    "pi/editNotebook": edit,
  });
}
