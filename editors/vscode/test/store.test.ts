import { calls, post } from "./host";
import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import type { DraftChange } from "../src/messages";
import { listen } from "../webview/host";
import { attempt, receive, send, setDraft, store } from "../webview/store";
import { block } from "./blocks";

listen(receive);
let [chat, chats] = ["", 0];
const requests = (method: string) => calls.filter(({ values }) => values[0] === method);
const saved = () => (calls.findLast(({ name }) => name === "saveDraft")?.values[1] as DraftChange).text;
const append = (version: number, text: string) =>
  post({
    type: "pi/transcriptChanged",
    params: { chat, version, reset: false, patches: [{ op: "append", id: "a", text }] },
  });
const shown = () => store.chat?.blocks.sections[0]?.blocks[0]?.body;

function answerSnapshot(version: number, body: string) {
  const result = { version, state: {}, blocks: [block("a", "text", { body })], hasOlder: false, changes: [] };
  return post({ type: "reply", id: requests("pi/getSnapshot").at(-1)!.id, result });
}

function type(text: string) {
  setDraft({ text });
  attempt(send("steer"));
}

beforeEach(async () => {
  [chat, calls.length] = [`chat${++chats}`, 0];
  await post({ type: "tabs", tabs: [], current: chat, generation: 0 });
});

void test("patches that cross a snapshot are applied once, and a gap asks for another", async () => {
  await append(1, "one");
  await append(2, " two");
  await answerSnapshot(1, "one");
  assert.equal(shown(), "one two");
  await append(4, " four");
  await answerSnapshot(4, "one two three four");
  assert.equal(shown(), "one two three four");
});

void test("what is typed while prompts are on their way stays apart from them, and all is saved", async () => {
  type("first");
  type("second");
  setDraft({ text: "third" });
  const prompts = requests("pi/prompt").map(({ values }) => values[1] as { message: string; draftId: string });
  assert.deepEqual(
    prompts.map(({ message }) => message),
    ["first", "second"],
  );
  assert.equal(saved(), "first\n\nsecond\n\nthird");
  await post({ type: "pi/promptAccepted", params: { chat, draftId: prompts[0]!.draftId } });
  assert.deepEqual([saved(), store.draft.text], ["second\n\nthird", "third"]);
});

void test("a refused command comes back, and what was typed since is no part of it", async () => {
  type("!rm a");
  setDraft({ text: "b" });
  await post({ type: "reply", id: requests("pi/prompt")[0]!.id, error: { message: "No." } });
  assert.deepEqual([store.draft.text, saved(), store.error?.message], [" !rm a\n\nb", " !rm a\n\nb", "No."]);
});
