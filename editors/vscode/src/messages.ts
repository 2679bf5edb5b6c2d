// What passes between the extension and its webview.
import type { ContextItem, Image, Pick, Problem, Requests, ServerMessages } from "./protocol";

export interface Chip {
  label: string;
  warning?: string;
  item?: ContextItem;
  image?: Image;
}

export interface SavedDraft {
  text: string;
  chips: Chip[];
  /** The serial of the last draft of the server's that was added to it. */
  serial: number;
}

export interface Tab {
  id: string;
  title: string;
  busy: boolean;
  needsAnswer: boolean;
  /** Its id under a server that has stopped. What has been typed there since is still its draft. */
  previousId?: string;
  draft?: SavedDraft;
}

/** What the webview can ask of the extension. */
export interface Host {
  ready: () => unknown;
  request: (method: keyof Requests, params: unknown) => unknown;
  command: (name: string, argument: unknown) => unknown;
  select: (chat: string) => unknown;
  close: (chat: string) => unknown;
  saveDraft: (chat: string, draft: SavedDraft) => unknown;
  pick: (params: Pick) => unknown;
  pickAttachment: () => unknown;
  open: (uri: string, line?: number) => unknown;
  openDiff: (chat: string, uri: string) => unknown;
  copy: (text: string) => unknown;
  insert: (text: string) => unknown;
  terminal: (command: string) => unknown;
}

/** Why a call failed. */
export interface Failure {
  message: string;
  /** The cause is that pi is not set up, which the set-up card explains. */
  isSetup?: boolean;
}

export interface Call {
  id: number;
  name: keyof Host;
  values: unknown[];
}

export const RELAYED = ["pi/transcriptChanged", "pi/stateChanged", "pi/reviewChanged", "pi/promptAccepted"] as const;

export type ToWebview =
  | { [M in (typeof RELAYED)[number]]: { type: M; params: ServerMessages[M]["params"] } }[(typeof RELAYED)[number]]
  | { type: "reply"; id: number; result?: unknown; error?: Failure }
  | { type: "tabs"; tabs: Tab[]; current?: string; problem?: Problem }
  | { type: "attach"; chip: Chip }
  | { type: "focus" };
