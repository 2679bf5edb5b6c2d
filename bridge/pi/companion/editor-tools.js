// The tools that only an editor can serve, as the model is told of them. The bridge does their work.
const text = (description) => ({ type: "string", description });
const place = {
  path: text("A file in which the symbol appears"),
  line: { type: "integer", description: "A line on which it appears, from 1" },
  name: text("The symbol, as it is written on that line"),
};

export const EDITOR_TOOLS = {
  diagnostics: {
    description:
      "Get the errors and warnings that the user's editor has for a file or for the project.",
    promptSnippet: "Get the editor's current errors and warnings",
    parameters: {
      type: "object",
      properties: {
        path: text("Only this file or folder (default: everything)"),
      },
    },
  },
  symbol: {
    description:
      "Ask the editor's language server, which understands the code and sees unsaved changes. " +
      "definition, references and hover (its type and docs) take path, line and name. " +
      "outline takes path. search takes name, and a path to say which language.",
    promptSnippet:
      "Find a symbol's definition, references or type, outline a file, or search symbols by name",
    parameters: {
      type: "object",
      properties: {
        action: {
          type: "string",
          enum: ["definition", "references", "hover", "outline", "search"],
        },
        ...place,
      },
      required: ["action"],
    },
  },
  rename_symbol: {
    description:
      "Rename a symbol in all files at once, through the editor's language server. Prefer it to many edits.",
    promptSnippet: "Rename a symbol everywhere",
    executionMode: "sequential",
    parameters: {
      type: "object",
      properties: { ...place, newName: text("Its new name") },
      required: ["path", "line", "name", "newName"],
    },
  },
};
