// A chat's blocks, in sections. A section that changes is replaced, so a token costs the same however long the chat is.
import type { Block, Patch, Stretch } from "../src/protocol";

export interface Section {
  key: number;
  blocks: Block[];
}

/** One line of the transcript: a block, or a stretch, which goes by the id of its last block. */
export type Row = { key: string; isOpen: boolean } & (
  { block: Block; isInStretch: boolean } | { stretch: Stretch; block?: undefined }
);

// A section ends before a prompt, so that it has whole stretches.
const SECTION_BLOCKS = 50;
const stretchKey = (last: Block) => `stretch ${last.id}`;

export class BlockList {
  sections: Section[] = [];
  /** The key of each block's section. Those of neighbours differ by one. */
  private readonly sectionOf = new Map<string, number>();
  /** What the user has folded or unfolded, by the row's key. */
  private readonly choices = new Map<string, boolean>();

  constructor(blocks: Block[] = []) {
    blocks.forEach((block) => this.add(block));
  }

  get size(): number {
    return this.sectionOf.size;
  }

  get oldest(): string | undefined {
    return this.sections.find(({ blocks }) => blocks.length)?.blocks[0]?.id;
  }

  has(id: string): boolean {
    return this.sectionOf.has(id);
  }

  /** With `isReading`, the user is looking at the steps, so a stretch that ends now stays unfolded. */
  apply({ op, id, block, text = "", status }: Patch, isReading = false): void {
    if (block?.stretch && !this.choices.has(stretchKey(block))) {
      const hasOpenedOne = block.stretch.folded.some((member) => this.choices.get(member));
      this.choices.set(stretchKey(block), isReading || hasOpenedOne);
    }
    if (!this.has(id)) return block && this.add(block);
    this.change(id, (blocks) => {
      const index = blocks.findLastIndex((one) => one.id === id);
      const known = blocks[index]!;
      if (op === "remove") return blocks.toSpliced(index, 1);
      return blocks.with(index, block ?? { ...known, body: known.body + text, status: status ?? known.status });
    });
    if (op === "remove") this.sectionOf.delete(id);
  }

  prepend(older: Block[]): void {
    const first = this.sections[0] ?? { key: 0, blocks: [] };
    const lastPrompt = older.findLastIndex(({ kind }) => kind === "user");
    const cut = first.blocks[0]?.kind === "user" ? older.length : Math.max(lastPrompt, 0);
    const added = [
      { key: first.key - 1, blocks: older.slice(0, cut) },
      { key: first.key, blocks: [...older.slice(cut), ...first.blocks] },
    ].slice(cut ? 0 : 1);
    for (const { key, blocks } of added) for (const { id } of blocks) this.sectionOf.set(id, key);
    this.sections = [...added, ...this.sections.slice(1)];
  }

  choose(key: string, isOpen: boolean): void {
    this.choices.set(key, isOpen);
    this.change(key.replace("stretch ", ""), (blocks) => blocks);
  }

  /** Unfolds a block, and the stretch that it is in. */
  reveal(id: string): void {
    this.change(id, (blocks) => {
      const last = blocks.find(({ stretch }) => stretch?.folded.includes(id));
      if (last) this.choices.set(stretchKey(last), true);
      this.choices.set(id, true);
      return blocks;
    });
  }

  rowsOf({ blocks }: Section): Row[] {
    const lastOf = new Map(blocks.flatMap((last) => last.stretch?.blocks.map((id) => [id, last] as const) ?? []));
    const foldable = new Set(blocks.flatMap(({ stretch }) => stretch?.folded ?? []));
    const rows: Row[] = [];
    let previous: Block | undefined;
    for (const block of blocks) {
      const last = lastOf.get(block.id);
      const isUnfolded = !last || !!this.choices.get(stretchKey(last));
      if (last?.stretch && last !== previous)
        rows.push({ key: stretchKey((previous = last)), stretch: last.stretch, isOpen: isUnfolded });
      // Under a folded stretch, a failure is one line too, until the user opens it.
      const isOpen = this.choices.get(block.id) ?? (block.startsOpen && isUnfolded);
      if (isUnfolded || !foldable.has(block.id)) rows.push({ key: block.id, block, isOpen, isInStretch: !!last });
    }
    return rows;
  }

  private add(block: Block): void {
    const last = this.sections.at(-1);
    if (!last || (block.kind === "user" && last.blocks.length >= SECTION_BLOCKS))
      this.sections.push({ key: last ? last.key + 1 : 0, blocks: [] });
    this.sectionOf.set(block.id, this.sections.at(-1)!.key);
    this.change(block.id, (blocks) => [...blocks, block]);
  }

  private change(id: string, changed: (blocks: Block[]) => Block[]): void {
    const index = (this.sectionOf.get(id) ?? NaN) - (this.sections[0]?.key ?? 0);
    const section = this.sections[index];
    if (section) this.sections[index] = { key: section.key, blocks: changed(section.blocks) };
  }
}
