// Draws the progress of an extension's tool as pi's terminal would. The text of its update is often just "running",
// and what it is doing is in details that only its own renderer understands.

const COLUMNS = 100;

// `definitionOf(ui, name)` gives a tool as its extension has registered it.
export function drawProgress(pi, definitionOf) {
  // By call id, what a renderer keeps from one update to the next.
  const contexts = new Map();

  function render(event, result, ctx) {
    const context = contexts.get(event.toolCallId);
    const options = { expanded: false, isPartial: context.isPartial };
    const tool = definitionOf(ctx.ui, event.toolName);
    context.lastComponent = tool.renderResult(
      result,
      options,
      ctx.ui.theme,
      context,
    );
    return context.lastComponent.render(COLUMNS).join("\n");
  }

  pi.on("tool_execution_update", (event, ctx) => {
    const { toolCallId, toolName, args, partialResult } = event;
    // A command's output speaks for itself.
    if (toolName === "bash" || !definitionOf(ctx.ui, toolName)?.renderResult)
      return;
    if (!contexts.has(toolCallId))
      contexts.set(toolCallId, newContext(toolCallId, args, ctx.cwd));
    try {
      // pi passes the update on to the bridge after this.
      partialResult.drawn = render(event, partialResult, ctx);
    } catch {
      // The update's text is shown.
    }
  });

  // A renderer stops its timers when it is given the result.
  pi.on("tool_execution_end", (event, ctx) => {
    const { toolCallId, result, isError } = event;
    if (!contexts.has(toolCallId)) return;
    Object.assign(contexts.get(toolCallId), { isPartial: false, isError });
    try {
      render(event, result, ctx);
    } catch {
      // Nothing of it is shown.
    }
    contexts.delete(toolCallId);
  });
}

function newContext(toolCallId, args, cwd) {
  return {
    toolCallId,
    args,
    cwd,
    state: {},
    invalidate() {},
    executionStarted: true,
    argsComplete: true,
    isPartial: true,
    isError: false,
    expanded: false,
    showImages: false,
    keyText: () => "",
    keyHint: () => "",
  };
}
