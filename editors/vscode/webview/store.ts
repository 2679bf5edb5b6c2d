// What the page shows. A block that changes is replaced, so that one which has not is never drawn again.
import { type Chip, chipsOf, type Failure, type SavedDraft, type Tab, type ToWebview } from "../src/messages";
import type { Block, ChangedFile, ChatState, Patch, Problem } from "../src/protocol";
import { retry } from "../src/retry";
import { applyReview, byUri } from "../src/review";
import { call, request } from "./host";
import { chime } from "./sound";

export interface Shown {
  id: string;
  version: number;
  state: ChatState;
  blocks: Map<string, Block>;
  hasOlder: boolean;
  changes: Map<string, ChangedFile>;
}

const EMPTY: SavedDraft = { text: "", chips: [], serial: 0 };
// By chat. What is typed before there is a chat goes by "".
const drafts = new Map<string, SavedDraft>();
const sending = new Map<string, SavedDraft>();
// By chat: the images that the extension has of its draft.
const savedImages = new Map<string, Chip[]>();
let generation = 0;
let isPaging = false;
// What has arrived since a snapshot was asked for. It is set until that snapshot comes.
let backlog: ToWebview[] | undefined;

export const store = {
  tabs: [] as Tab[],
  current: "",
  chat: undefined as Shown | undefined,
  problem: undefined as Problem | undefined,
  error: undefined as Failure | undefined,
  /** Counts the times that the composer is to take the focus, and the view to go to the end. */
  focuses: 0,
  sends: 0,
  redraw: () => {},
  get draft() {
    return drafts.get(store.current) ?? EMPTY;
  },
  get isSending() {
    return sending.has(store.current);
  },
};

/** Shows a failure above the composer, or takes the last one away. */
export function report(error: Failure | undefined): void {
  store.error = error;
  store.redraw();
}

/** Lets work run without waiting for it, and reports it if it fails. */
export const attempt = (work: Promise<unknown>) => void work.catch(report);

export function setDraft(change: Partial<SavedDraft>, chat = store.current): void {
  const draft = { ...(drafts.get(chat) ?? EMPTY), ...change };
  drafts.set(chat, draft);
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

function addToDraft(
  chat: string,
  { text, chips, ...rest }: Partial<SavedDraft> & Pick<SavedDraft, "text" | "chips">,
  between = "\n\n",
): void {
  const draft = drafts.get(chat) ?? EMPTY;
  // After a `!` or a `/`, the added text would be taken for more of that command. A leading space prevents that.
  const guard = text && between && /^[!/]/.test(draft.text) ? " " : "";
  setDraft(
    { ...rest, text: guard + [draft.text, text].filter(Boolean).join(between), chips: [...draft.chips, ...chips] },
    chat,
  );
}

export async function send(streamingBehavior: "steer" | "followUp"): Promise<void> {
  if (!store.current) await call("ready");
  const [chat, draft] = [store.current, store.draft];
  if (!chat || sending.has(chat) || !(draft.text.trim() || draft.chips.length)) return;
  sending.set(chat, draft);
  Object.assign(store, { error: undefined, sends: store.sends + 1 }).redraw();
  const context = draft.chips.flatMap(({ item }) => item ?? []);
  const images = draft.chips.flatMap(({ image }) => image ?? []);
  try {
    await request("pi/prompt", { chat, message: draft.text, context, images, streamingBehavior, draftId: "composer" });
  } finally {
    if (sending.get(chat) === draft) sending.delete(chat);
    store.redraw();
  }
}

/** Takes out what was sent, and leaves what has been typed since. */
function accepted(chat: string): void {
  const [sent, { text, chips }] = [sending.get(chat), drafts.get(chat) ?? EMPTY];
  if (!sent) return;
  sending.delete(chat);
  const rest = text.startsWith(sent.text) ? text.slice(sent.text.length) : text;
  setDraft({ text: rest, chips: chips.filter((chip) => !sent.chips.includes(chip)) }, chat);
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
    const byId = new Map(blocks.map((block) => [block.id, block]));
    store.chat = { id, version, state, hasOlder, changes: byUri(changes), blocks: byId };
    takeServerDraft(id, state);
    if (store.error === failure) store.error = undefined;
    backlog = undefined;
    missed.forEach(receive);
    store.redraw();
  }
  await retry(loadOnce, isWanted, (error) => report((failure = error)));
}

export async function loadOlder(): Promise<void> {
  const { chat } = store;
  const [before] = chat?.blocks.keys() ?? [];
  if (!chat?.hasOlder || !before || isPaging) return;
  isPaging = true;
  const page = await request("pi/getOlderBlocks", { chat: chat.id, before }).finally(() => (isPaging = false));
  chat.blocks = new Map([...page.blocks.map((block) => [block.id, block] as const), ...chat.blocks]);
  chat.hasOlder = page.hasOlder;
  store.redraw();
}

function applyPatch(blocks: Map<string, Block>, { op, id, block, text = "", status }: Patch): void {
  const known = blocks.get(id);
  if (op === "remove") blocks.delete(id);
  else if (block) blocks.set(id, block);
  else if (known) blocks.set(id, { ...known, body: known.body + text, status: status ?? known.status });
}

function showTabs({ tabs, current = "", problem, generation: latest }: ToWebview & { type: "tabs" }): void {
  for (const { id, previousId, draft } of tabs.filter((tab) => !drafts.has(tab.id))) {
    const typed = previousId && drafts.get(previousId);
    if (typed) setDraft({ ...typed, serial: 0 }, id);
    else if (draft) drafts.set(id, draft);
  }
  const isOther = current !== store.current;
  const isNewServer = generation !== (generation = latest);
  Object.assign(store, { tabs, current, problem });
  if (!isOther) return void (isNewServer && current && attempt(load()));
  store.chat = store.error = backlog = undefined;
  if (!current) return;
  const early = drafts.get("");
  if (early && drafts.delete("")) addToDraft(current, { text: early.text, chips: early.chips });
  attempt(load());
}

export function receive(message: ToWebview): void {
  const { chat } = store;
  if (message.type === "tabs") showTabs(message);
  else if (message.type === "focus") store.focuses++;
  else if (message.type === "sound") chime();
  else if (message.type === "attach") addToDraft(store.current, { text: "", chips: [message.chip] });
  else if (message.type === "pi/promptAccepted") accepted(message.params.chat);
  else if (message.type === "reply") return;
  else if (message.params.chat !== store.current) {
    const { chat: id } = message.params;
    if (message.type === "pi/stateChanged" && drafts.has(id)) takeServerDraft(id, message.params.state);
    return;
  } else if (backlog || !chat) backlog?.push(message);
  else if (message.type === "pi/stateChanged") {
    chat.state = message.params.state;
    takeServerDraft(chat.id, chat.state);
  } else if (message.type === "pi/reviewChanged") {
    applyReview(chat.changes, message.params);
  } else if (message.params.version > chat.version) {
    if (message.params.reset || message.params.version > ++chat.version) return attempt(load());
    for (const patch of message.params.patches) applyPatch(chat.blocks, patch);
  }
  store.redraw();
}
