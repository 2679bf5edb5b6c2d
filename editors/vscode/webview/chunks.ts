// Cutting a long text into parts that can be drawn apart. What is cut off never changes as the text grows.

export interface Chunk {
  /** Markdown that stands on its own. */
  source: string;
  /** It begins inside the code block that the last one ended in. */
  continues: boolean;
}

const [LEAST, MOST] = [1500, 4000];
const FENCE = /^ *(`{3,}(?=[^`]*$)|~{3,})(.*)$/;

export class Chunker {
  readonly finished: Chunk[] = [];
  private start = 0;
  private scanned = 0;
  /** The first line of the code block that is open at `scanned`, and of the one at `start`. */
  private fence = "";
  private fenceAtStart = "";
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
      // A table can be cut nowhere, so it gets more room.
      if (size > (line.startsWith("|") ? 4 * MOST : MOST) || (size > LEAST && startsBlock)) this.cut(text);
      this.follow(line);
      this.scanned = end + 1;
    }
  }

  private follow(line: string): void {
    const [, marker, rest] = FENCE.exec(line.trimEnd()) ?? [];
    if (marker && !this.fence) this.fence = line.trimStart();
    else if (marker?.startsWith(FENCE.exec(this.fence.trimEnd())?.[1] ?? "") && !rest) this.fence = "";
    this.afterBlank = !line.trim();
  }

  private cut(text: string): void {
    this.finished.push(this.chunk(text.slice(this.start, this.scanned)));
    [this.start, this.fenceAtStart] = [this.scanned, this.fence];
  }

  private chunk(part: string): Chunk {
    return { source: this.fenceAtStart ? `${this.fenceAtStart}\n${part}` : part, continues: !!this.fenceAtStart };
  }
}
