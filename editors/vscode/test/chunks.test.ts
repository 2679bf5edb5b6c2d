import assert from "node:assert/strict";
import { test } from "node:test";
import MarkdownIt from "markdown-it";
import { Chunker } from "../webview/chunks";
import { wholeCode } from "../webview/code";
import { piecesOf } from "../webview/words";

const CODE = Array.from({ length: 400 }, (_, line) => `${" ".repeat(line % 3)}line_${line} = "some text"\n`).join("");

function chunksOf(text: string, step: number) {
  const chunker = new Chunker();
  for (let end = step; end < text.length; end += step) chunker.feed(text.slice(0, end));
  const rest = chunker.feed(text);
  return [...chunker.finished, rest];
}

void test("the chunks are the same however the text comes, and add up to it", () => {
  const text = "A paragraph of some words.\n\n- an item\n\n".repeat(300);
  assert.deepEqual(chunksOf(text, 7), chunksOf(text, text.length));
  assert.ok(chunksOf(text, 7).length > 3);
  assert.equal(
    chunksOf(text, 7).reduce((all, { source }) => all + source, ""),
    text,
  );
});

void test("a long code block keeps its very lines, also in a list", () => {
  for (const [before, indent] of [
    ["", ""],
    ["1. Do:\n\n   ", "   "],
    ["- ", "  "],
    ["- a\n    - b\n      ", "      "],
  ] as const) {
    const chunks = chunksOf(`${before}\`\`\`py\n${`${CODE}\`\`\``.replace(/^/gm, indent)}\nafter\n`, 100);
    const tokens = chunks.flatMap(({ source }) => new MarkdownIt().parse(source, {}));
    assert.equal(
      tokens.reduce((code, { type, content }) => (type === "fence" ? code + content : code), ""),
      CODE,
    );
    assert.deepEqual(chunks.map(({ continues, isOpen }) => [continues, isOpen]).slice(-2), [
      [true, true],
      [true, false],
    ]);
  }
});

void test("a diagram stays whole, and a link finds its definition in another chunk", () => {
  const diagram = `\`\`\`mermaid\ngraph TD\n${"  one --> another\n".repeat(500)}\`\`\`\n`;
  const text = `See [this][a] and [b].\n\n${diagram}\n[a]: https://example.invalid/a\n[b]: https://example.invalid/b`;
  const chunks = new Chunker().withDefinitions(text) ?? [];
  assert.equal(chunks.length, 2);
  assert.ok(chunks[0]!.source.includes(diagram));
  assert.equal(new MarkdownIt().render(chunks[0]!.source).match(/<a href/g)?.length, 2);
  assert.equal(new MarkdownIt().render(chunks[1]!.source), "");
});

void test("a line with no end is cut between characters", () => {
  for (const { source } of chunksOf(`a${"😀".repeat(9000)}`, 1000)) assert.doesNotThrow(() => encodeURI(source));
});

void test("paths and addresses are found without the punctuation around them", () => {
  const text = "See src/é.py:12, (main.rs) and https://example.invalid/a?b=1. Not 1.5 or and/or.";
  const found = piecesOf(text).flatMap(({ text, kind }) => (kind ? [`${kind} ${text}`] : []));
  assert.deepEqual(found, ["path src/é.py:12", "path main.rs", "url https://example.invalid/a?b=1"]);
  assert.equal(
    piecesOf(text).reduce((all, piece) => all + piece.text, ""),
    text,
  );
});

void test("a copy has all of a long block, however it is marked, and not its twin", () => {
  const code = `"""\n    \`\`\`py\n    x\n    \`\`\`\n"""\n${CODE}`;
  const fenced = (text: string, prefix: string) => `\`\`\`\n${text}\`\`\``.replace(/^/gm, prefix);
  for (const marked of [
    fenced(code, ""),
    fenced(code, "> "),
    `- a\n\n${fenced(code, "\t")}`,
    code.replace(/^/gm, "    "),
  ]) {
    const text = `${marked}\n\nAnd then:\n\n${fenced(`${code}more\n`, "")}`;
    const { source, span } = chunksOf(text, 100)[0]!;
    const shown = new MarkdownIt().parse(source, {}).find(({ tag }) => tag === "code")?.content ?? "";
    assert.equal(wholeCode(text, span, shown), code);
  }
});
