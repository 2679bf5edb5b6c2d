// Cutting a long text into parts that can be drawn apart. What is cut off never changes as the text grows.

export interface Chunk {
  /** Markdown that stands on its own. */
  source: string;
  /** It begins inside the code block that the last one ended in. */
  continues: boolean;
  /** It ends inside a code block. */
  isOpen: boolean;
  /** Where it starts and ends in the whole text. */
  span: [number, number];
}

interface Fence {
  indent: number;
  marker: string;
  language: string;
}

const [LEAST, MOST] = [1500, 4000];
// Its indentation, which takes in the marker of a list item, its own marker, and the rest of the line.
const FENCE = /^([\s>]*(?:(?:[-*+]|\d+[.)]) +)?)(`{3,}(?=[^`]*$)|~{3,})(.*)$/;
const FIGURES = ["mermaid", "math"];
const DEFINITION = /^ {0,3}\[[^\]]+\]: *\S+(?: +["'(].*["')])?\s*$/;

export class Chunker {
  readonly finished: Chunk[] = [];
  /** The lines so far that define a link's label. A link in any chunk may use one. */
  private readonly definitions: string[] = [];
  private start = 0;
  private scanned = 0;
  /** The code block that is open at `scanned`, and the one at `start`. */
  private fence?: Fence;
  private fenceAtStart?: Fence;
  private afterBlank = false;

  /** `text` has to begin with the text of the last call. Returns the unfinished rest. */
  feed(text: string): Chunk {
    for (;;) {
      const end = text.indexOf("\n", this.scanned);
      const size = this.scanned - this.start;
      if ((end < 0 ? text.length : end) - this.scanned > MOST) {
        const space = text.lastIndexOf(" ", this.scanned + MOST);
        this.scanned = space > this.scanned ? space + 1 : this.scanned + MOST;
        if (/[\ud800-\udbff]/.test(text.charAt(this.scanned - 1))) this.scanned--;
        this.cut(text);
        continue;
      }
      if (end < 0) return this.chunk(text.slice(this.start));
      const line = text.slice(this.scanned, end);
      const startsBlock = this.afterBlank && !this.fence && /^\S/.test(line);
      // A table or a figure can be cut nowhere, so it gets more room.
      const isWhole = line.startsWith("|") || FIGURES.includes(this.fence?.language.trim() ?? "");
      if (size > (isWhole ? 4 * MOST : MOST) || (size > LEAST && startsBlock)) this.cut(text);
      this.follow(line);
      this.scanned = end + 1;
    }
  }

  /** Once the text has ended: all its chunks, each with the definitions. Undefined if they are right without. */
  withDefinitions(text: string): Chunk[] | undefined {
    const rest = this.feed(text);
    const last = this.fence ? [] : [text.slice(this.scanned)].filter((line) => DEFINITION.test(line));
    const definitions = [...this.definitions, ...last].join("\n");
    if (!definitions || !this.finished.length || definitions.length > MOST) return undefined;
    return [...this.finished, rest].map((chunk) => ({ ...chunk, source: `${definitions}\n\n${chunk.source}` }));
  }

  private follow(line: string): void {
    if (!this.fence && DEFINITION.test(line)) this.definitions.push(line);
    const [, indent = "", marker, rest = ""] = FENCE.exec(line.trimEnd()) ?? [];
    if (marker && !this.fence) this.fence = { indent: indent.length, marker, language: rest };
    else if (this.fence && marker?.startsWith(this.fence.marker) && !rest && /^[\s>]*$/.test(indent))
      this.fence = indent.length < this.fence.indent + 4 ? undefined : this.fence;
    this.afterBlank = !line.trim();
  }

  private cut(text: string): void {
    this.finished.push(this.chunk(text.slice(this.start, this.scanned)));
    [this.start, this.fenceAtStart] = [this.scanned, this.fence];
  }

  private chunk(part: string): Chunk {
    const [first, isOpen] = [this.fenceAtStart, !!this.fence];
    const span: Chunk["span"] = [this.start, this.start + part.length];
    if (!first) return { source: part, continues: false, isOpen, span };
    // The list that it was indented for is in an earlier chunk.
    const lines = part.replace(new RegExp(`^[ \\t>]{0,${first.indent}}`, "gm"), "");
    return { source: `${first.marker}${first.language}\n${lines}`, continues: true, isOpen, span };
  }
}
