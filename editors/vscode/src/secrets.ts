// Keeping a login's keys and codes out of LSP, which VS Code can trace, and out of the stored draft.
import { once } from "node:events";
import { connect } from "node:net";
import * as vscode from "vscode";
import type { AskSecretParams } from "./protocol";

/** As much of a /login as cannot be a key. The server has this pattern too. */
const LOGIN = /^\/login(?!\S)(?:\s+[a-z.-]{1,40}(?!\S))?/;
/** The field that has the composer's text, for each request that has it. */
const DRAFT_FIELDS: Record<string, string> = {
  "pi/saveDraft": "message",
  "pi/prompt": "message",
  "pi/getChips": "message",
  "pi/complete": "text",
};

/** Some will type `/login provider KEY` into the composer. In what is sent, `…` stands for what follows the name. */
export function withoutKey<Params>(method: string, params: Params): Params {
  const field = DRAFT_FIELDS[method];
  const text = field && (params as Record<string, unknown>)[field];
  if (!field || typeof text !== "string") return params;
  const safe = LOGIN.exec(text)?.[0];
  return safe && text.slice(safe.length).trim() ? { ...params, [field]: `${safe} …` } : params;
}

/** Answers `pi/askSecret`. The box stays while the user is away, fetching the key. */
export async function askSecret({ title, address }: AskSecretParams): Promise<boolean> {
  const prompt = "It goes straight to pi, and is not stored with the chat.";
  const secret = await vscode.window.showInputBox({ title, prompt, password: true, ignoreFocusOut: true });
  if (secret === undefined) return false;
  try {
    await once(connect(address).end(`${secret}\n`), "finish");
    return true;
  } catch {
    void vscode.window.showWarningMessage("pi's login is no longer waiting for that.");
    return false;
  }
}
