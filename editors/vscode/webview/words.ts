// Finding the words of a text that could be links.

export interface Piece {
  text: string;
  kind?: "url" | "path";
}

const URL_OR_PATH =
  /(https?:\/\/[^\s<>"'`]*[^\s<>"'`.,;:!?)\]])|(?<![^\s("'[])(?:[\p{L}\d_@.~/-]{1,200}\.\p{L}[\p{L}\d]{0,9}(?::\d+){0,2})(?![\p{L}\d_/])/gu;

/** The pieces add up to the text. Whether a path is a file's is for the server to say. */
export function piecesOf(text: string): Piece[] {
  const pieces: Piece[] = [];
  let end = 0;
  for (const { 0: word, 1: url, index } of text.matchAll(URL_OR_PATH)) {
    pieces.push({ text: text.slice(end, index) }, { text: word, kind: url ? "url" : "path" });
    end = index + word.length;
  }
  return [...pieces, { text: text.slice(end) }].filter((piece) => piece.text);
}
