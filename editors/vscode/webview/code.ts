// The text of a code block, for copying. A long one is drawn in parts, so it is taken from the whole source.
import MarkdownIt from "markdown-it";
import type { Chunk } from "./chunks";

/** `shown` is what is drawn of the block in the chunk with that span. */
export function wholeCode(source: string, [start, end]: Chunk["span"], shown: string): string {
  const lineAt = (offset: number) => source.slice(0, offset).split("\n").length - 1;
  const [first, last] = [lineAt(start), lineAt(end)];
  const blocks = new MarkdownIt()
    .parse(source, {})
    .filter(({ tag, map }) => tag === "code" && map && map[0] <= last && map[1] > first)
    .map(({ content }) => content);
  const squeezed = (text: string) => text.replace(/\s/g, "");
  return blocks.includes(shown) ? shown : (blocks.findLast((one) => squeezed(one).includes(squeezed(shown))) ?? shown);
}
