// What the page shows. A block that changes is replaced, so that one which has not is never drawn again.
import { type Chip, chipsOf, type Failure, type SavedDraft, type Tab, type ToWebview } from "../src/messages";
import type { ChangedFile, ChatState, Choice, Problem } from "../src/protocol";
import { retry } from "../src/retry";
import { applyReview, byUri } from "../src/review";
import { BlockList } from "./blocklist";
import { call, request } from "./host";
import { chime } from "./sound";

export interface Shown {
  id: string;
  version: number;
  state: ChatState;
  blocks: BlockList;
  hasOlder: boolean;
  changes: Map<string, ChangedFile>;
}

const EMPTY: SavedDraft = { text: "", chips: [], serial: 0 };
// By chat. What is typed before there is a chat goes by "".
const drafts = new Map<string, SavedDraft>();
// What has left the composer, and pi has yet to accept. It is saved in front of the draft, and comes back if refused.
let sending: { id: string; chat: string; draft: SavedDraft }[] = [];
// By chat: the images that the extension has of its draft.
const savedImages = new Map<string, Chip[]>();
// By chat: the text of its draft, while an earlier prompt is shown in its place.
export const setAside = new Map<string, string>();
let generation = 0;
let paging: Promise<void> | undefined;
// What has arrived since a snapshot was asked for. It is set until that snapshot comes.
let backlog: ToWebview[] | undefined;

export const store = {
  tabs: [] as Tab[],
  current: "",
  chat: undefined as Shown | undefined,
  problem: undefined as Problem | undefined,
  error: undefined as Failure | undefined,
  picker: undefined as { title: string; choices?: Choice[]; choose: (choice: Choice) => Promise<unknown> } | undefined,
  /** Counts the times that the view is to go to the end, and the field for finding to take the focus. */
  sends: 0,
  finds: 0,
  /** The user has scrolled up or selected something, or has just unfolded a row. */
  isReading: false,
  isUnfolding: false,
  redraw: () => {},
  focus: () => {},
  get draft() {
    return drafts.get(store.current) ?? EMPTY;
  },
  get sending() {
    return sendingIn(store.current);
  },
};

const sendingIn = (chat: string) => sending.filter((one) => one.chat === chat).map(({ draft }) => draft);

export function focusComposer(): void {
  store.focus();
  store.redraw();
}

function joined(parts: Pick<SavedDraft, "text" | "chips">[]) {
  const texts = parts.map(({ text }) => text).filter(Boolean);
  // After a `!` or a `/`, the added text would be taken for more of that command. A leading space prevents that.
  const guard = texts.length > 1 && /^[!/]/.test(texts[0] ?? "") ? " " : "";
  return { text: guard + texts.join("\n\n"), chips: parts.flatMap(({ chips }) => chips) };
}

/** Shows a failure above the composer, or takes the last one away. */
export function report(error: Failure | undefined): void {
  store.error = error;
  store.redraw();
}

/** Lets work run without waiting for it, and reports it if it fails. */
export const attempt = (work: Promise<unknown>) => void work.catch(report);

export function setDraft(change: Partial<SavedDraft>, chat = store.current): void {
  const typed = { ...(drafts.get(chat) ?? EMPTY), ...change };
  drafts.set(chat, typed);
  const draft = { ...typed, ...joined([...sendingIn(chat), { text: setAside.get(chat) ?? "", chips: [] }, typed]) };
  const [old, images] = [savedImages.get(chat), draft.chips.filter(({ image }) => image)];
  const areImagesSaved = old?.length === images.length && images.every((chip, index) => chip === old[index]);
  const items = change.text === undefined || change.chips ? draft.chips.filter(({ item }) => item) : undefined;
  savedImages.set(chat, images);
  attempt(
    call("saveDraft", chat, {
      text: draft.text,
      serial: draft.serial,
      items,
      images: areImagesSaved ? undefined : images,
    }),
  );
  store.redraw();
}

function addToDraft(chat: string, added: Partial<SavedDraft> & Pick<SavedDraft, "text" | "chips">): void {
  setDraft({ ...added, ...joined([drafts.get(chat) ?? EMPTY, added]) }, chat);
}

/** The composer is empty at once, so that nothing typed from now on can mix with what was sent. */
export async function send(streamingBehavior: "steer" | "followUp"): Promise<void> {
  const { current, draft } = store;
  if (!draft.text.trim() && !draft.chips.length) return;
  const sent = { id: `${Date.now()} ${++store.sends}`, chat: current, draft };
  sending.push(sent);
  store.error = undefined;
  const text = setAside.get(current) ?? "";
  setAside.delete(current);
  setDraft({ text, chips: [] });
  const context = draft.chips.flatMap(({ item }) => item ?? []);
  const images = draft.chips.flatMap(({ image }) => image ?? []);
  try {
    if (!sent.chat) await call("ready");
    const params = { chat: sent.chat, message: draft.text, context, images, streamingBehavior, draftId: sent.id };
    if (sent.chat) await request("pi/prompt", params);
  } finally {
    if (sending.includes(sent)) {
      sending = sending.filter((one) => one !== sent);
      setDraft(joined([draft, drafts.get(sent.chat) ?? EMPTY]), sent.chat);
    }
  }
}

function accepted(chat: string, id?: string): void {
  sending = sending.filter((one) => one.id !== id);
  setDraft({}, chat);
}

/** An earlier page has sent this, and had it in its saved draft until it was accepted. */
function takeOut(chat: string, sent: string): void {
  const text = drafts.get(chat)?.text ?? "";
  if (text.trimStart().startsWith(sent.trimStart()))
    setDraft({ text: text.trimStart().slice(sent.trimStart().length).replace(/^\n\n/, "") }, chat);
}

/** Adds a draft that the server has handed back, such as the queue after a stop. Each is added once. */
function takeServerDraft(chat: string, { composer }: ChatState): void {
  if (!composer || composer.serial <= (drafts.get(chat) ?? EMPTY).serial) return;
  addToDraft(chat, { text: composer.draft.message, chips: chipsOf(composer), serial: composer.serial });
}

/** Shows the current chat from a new snapshot, and then applies what has arrived meanwhile. */
async function load(): Promise<void> {
  const id = store.current;
  const missed: ToWebview[] = (backlog = []);
  const isWanted = () => backlog === missed;
  let failure: Failure | undefined;
  async function loadOnce() {
    missed.length = 0; // The snapshot will include it.
    const { version, state, blocks, hasOlder, changes } = await request("pi/getSnapshot", { chat: id });
    if (!isWanted()) return;
    store.chat = { id, version, state, hasOlder, changes: byUri(changes), blocks: new BlockList(blocks) };
    takeServerDraft(id, state);
    if (store.error === failure) store.error = undefined;
    backlog = undefined;
    missed.forEach(receive);
    store.redraw();
  }
  await retry(loadOnce, isWanted, (error) => report((failure = error)));
}

export function loadOlder(): Promise<void> {
  async function load(chat = store.chat) {
    const before = chat?.blocks.oldest;
    if (!chat?.hasOlder || !before) return;
    const page = await request("pi/getOlderBlocks", { chat: chat.id, before });
    chat.blocks.prepend(page.blocks);
    chat.hasOlder = page.hasOlder;
    store.redraw();
  }
  return (paging ??= load().finally(() => (paging = undefined)));
}

export function unfold(key: string, isOpen: boolean): void {
  store.chat?.blocks.choose(key, isOpen);
  store.isUnfolding = isOpen;
  store.redraw();
}

/** Loads the pages up to a block, and unfolds it. */
export async function reveal(id: string, isWanted: () => boolean): Promise<void> {
  while (store.chat?.hasOlder && store.chat.blocks.oldest && !store.chat.blocks.has(id) && isWanted())
    await loadOlder();
  if (isWanted()) store.chat?.blocks.reveal(id);
  store.redraw();
}

function showTabs({ tabs, current = "", problem, generation: latest }: ToWebview & { type: "tabs" }): void {
  for (const { id, previousId, draft } of tabs.filter((tab) => !drafts.has(tab.id))) {
    const typed = previousId && drafts.get(previousId);
    for (const sent of sending) if (sent.chat === previousId) sent.chat = id;
    if (typed) setDraft({ ...typed, serial: 0 }, id);
    else if (draft) drafts.set(id, draft);
  }
  const isOther = current !== store.current;
  const isNewServer = generation !== (generation = latest);
  Object.assign(store, { tabs, current, problem });
  if (!isOther) return void (isNewServer && current && attempt(load()));
  store.chat = store.error = store.picker = backlog = undefined;
  if (!current) return;
  for (const sent of sending) sent.chat ||= current;
  const early = drafts.get("");
  if (early && drafts.delete("")) addToDraft(current, { text: early.text, chips: early.chips });
  attempt(load());
}

export function receive(message: ToWebview): void {
  const { chat } = store;
  if (message.type === "tabs") showTabs(message);
  else if (message.type === "focus") store.focus();
  else if (message.type === "find") store.finds++;
  else if (message.type === "sentEarlier") takeOut(message.chat, message.text);
  else if (message.type === "sound") chime();
  else if (message.type === "attach") addToDraft(store.current, { text: "", chips: [message.chip] });
  else if (message.type === "pi/promptAccepted") accepted(message.params.chat, message.params.draftId);
  else if (message.type === "reply" || message.type === "fonts" || message.type === "pi/pick") return;
  else if (message.params.chat !== store.current) {
    const { chat: id } = message.params;
    if (message.type === "pi/stateChanged" && drafts.has(id)) takeServerDraft(id, message.params.state);
    return;
  } else if (backlog || !chat) backlog?.push(message);
  else if (message.type === "pi/stateChanged") {
    if (chat.state.problem && !message.params.state.problem) store.error = undefined; // It has been mended.
    chat.state = message.params.state;
    takeServerDraft(chat.id, chat.state);
  } else if (message.type === "pi/reviewChanged") {
    applyReview(chat.changes, message.params);
  } else if (message.params.version > chat.version) {
    if (message.params.reset || message.params.version > ++chat.version) return attempt(load());
    for (const patch of message.params.patches) chat.blocks.apply(patch, store.isReading);
  }
  store.redraw();
}
