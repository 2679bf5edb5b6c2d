// What passes between the extension and its webview.
import type {
  ChatState,
  Choice,
  ComposerDraft,
  ContextItem,
  Image,
  Pick,
  Problem,
  Requests,
  ServerMessages,
} from "./protocol";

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

/** A draft's chips are left out while they stay the same, since an image is large. */
export interface DraftChange {
  text: string;
  serial: number;
  items?: Chip[];
  images?: Chip[];
}

export const chipsOf = ({ draft, labels }: ComposerDraft): Chip[] => [
  ...draft.context.map((item, index) => ({ item, label: labels[index] ?? item.uri })),
  ...draft.images.map((image) => ({ image, label: "Image" })),
];

export interface Tab {
  id: string;
  title: string;
  standing: ChatState["standing"];
  standingText: string;
  /** The chat in whose place it is. What has been typed there is its draft. */
  previousId?: string;
  /** Only the first time that the page is told of it. */
  draft?: SavedDraft;
}

/** What the webview can ask of the extension. */
export interface Host {
  ready: () => unknown;
  request: (method: keyof Requests, params: unknown) => unknown;
  command: (name: string, argument: unknown) => unknown;
  select: (chat: string) => unknown;
  close: (chat: string) => unknown;
  saveDraft: (chat: string, change: DraftChange) => unknown;
  focused: () => unknown;
  listAttachments: () => Choice[];
  attach: (command: string) => unknown;
  open: (uri: string, line?: number) => unknown;
  /** Without `uri`, of all files. */
  openDiff: (chat: string, uri?: string) => unknown;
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
  | { type: "tabs"; tabs: Tab[]; current?: string; problem?: Problem; generation: number }
  | { type: "attach"; chip: Chip }
  | { type: "pi/pick"; params: Pick }
  | { type: "fonts"; variables: Record<string, string> }
  | { type: "sentEarlier"; chat: string; text: string }
  | { type: "find" }
  | { type: "focus" }
  | { type: "sound" };
