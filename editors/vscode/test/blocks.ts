import type { Block } from "../src/protocol";

export const block = (id: string, kind: Block["kind"] = "tool", fields: Partial<Block> = {}): Block => ({
  ...{ id, kind, status: "done", title: id, body: "", format: "plain", attachments: [], actions: [], marks: [] },
  ...{ showsEnd: false, startsOpen: true, needsAnswer: false, ...fields },
});
