// A chat's unreviewed files. The extension draws them in editors, and the webview lists them.
import type { ChangedFile, ReviewChanged } from "./protocol";

export const byUri = (files: ChangedFile[]) => new Map(files.map((file) => [file.uri, file]));

export function applyReview(files: Map<string, ChangedFile>, { changed, settled }: ReviewChanged): void {
  for (const uri of settled) files.delete(uri);
  for (const file of changed) files.set(file.uri, file);
}
