import assert from "node:assert/strict";
import { test } from "node:test";
import { BlockList } from "../webview/blocklist";
import { block } from "./blocks";

const stretch = { text: "3 steps", blocks: ["a", "b", "c"], folded: ["a", "c"] };
const run = [block("you", "user"), block("a"), block("b"), block("c", "tool", { stretch }), block("answer", "text")];
const keys = (list: BlockList) => list.sections.flatMap((section) => list.rowsOf(section).map(({ key }) => key));

void test("a stretch is one row, with its failures under it, until it is unfolded", () => {
  const list = new BlockList(run);
  assert.deepEqual(keys(list), ["you", "stretch c", "b", "answer"]);
  list.reveal("a");
  assert.deepEqual(keys(list), ["you", "stretch c", "a", "b", "c", "answer"]);
});

void test("wherever the pages are cut, the rows are the same", () => {
  const all = [block("first", "user"), block("older", "text"), ...run];
  for (let cut = 1; cut < all.length; cut++) {
    const list = new BlockList(all.slice(cut));
    for (const one of all.slice(0, cut).reverse()) list.prepend([one]);
    assert.deepEqual(keys(list), keys(new BlockList(all)));
    list.apply({ op: "remove", id: "older" });
    assert.deepEqual(keys(list), ["first", ...keys(new BlockList(run))]);
  }
});

void test("a stretch that ends while the user reads it stays unfolded", () => {
  for (const how of ["reading", "opened", "neither"]) {
    const list = new BlockList(run.map((one) => ({ ...one, stretch: undefined })));
    if (how === "opened") list.choose("a", true);
    list.apply({ op: "put", id: "c", block: run[3] }, how === "reading");
    assert.equal(keys(list).includes("a"), how !== "neither");
  }
});

void test("a token replaces one short section of a long chat", () => {
  const list = new BlockList(Array.from({ length: 5000 }, (_, at) => block(`${at}`, at % 2 ? "text" : "user")));
  const before = [...list.sections];
  list.apply({ op: "append", id: "4999", text: "word" });
  const changed = list.sections.filter((section, index) => section !== before[index]);
  assert.deepEqual(
    changed.map(({ blocks }) => [blocks.length, blocks.at(-1)?.body]),
    [[50, "word"]],
  );
});
