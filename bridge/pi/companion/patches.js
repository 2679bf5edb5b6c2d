// What the companion needs of pi and its extension API does not offer. Each wraps a public method of a class that pi
// exports. If a later pi calls that method no more, every call is still asked about.

// Lets a handler run after those of all other extensions, though the companion is loaded first. So it sees the input as
// they have left it, and does not hear of what they have blocked or handled. Returns what makes such a handler.
export function lastHandlers({ prototype }) {
  const waiting = new WeakMap();
  const wrap = (method, isSettled) => {
    const emit = prototype[method];
    prototype[method] = async function (event) {
      waiting.set(event, undefined);
      const result = await emit.call(this, event);
      return isSettled(result)
        ? result
        : ((await waiting.get(event)?.()) ?? result);
    };
  };
  wrap("emitToolCall", (result) => result?.block);
  wrap("emitUserBash", (result) => result);
  return (handler) => (event, ctx) => {
    if (!waiting.has(event)) return handler(event, ctx);
    waiting.set(event, () => handler(event, ctx));
  };
}

// `around(session, text, prompt)` is called in place of any session's `prompt`, also of one that an extension has made.
export function aroundPrompts({ prototype }, around) {
  const { prompt } = prototype;
  prototype.prompt = function (...given) {
    return around(this, given[0], () => prompt.apply(this, given));
  };
}

// A message of an extension's can start a run. From a stop to the next prompt, `noteOf(session)` is asked first. If it
// gives a note, the message and the note are only added to the session, and go to the model with the next prompt.
export function holdWakeUps({ prototype }, noteOf, ownName) {
  const stopped = new WeakSet();
  const { clearQueue, prompt, sendCustomMessage } = prototype;
  // This is the first that pi hears of a stop, before any sub-agent is ended.
  prototype.clearQueue = function (...given) {
    stopped.add(this);
    return clearQueue.apply(this, given);
  };
  prototype.prompt = function (...given) {
    if (!String(given[0]).startsWith(`/${ownName} `)) stopped.delete(this);
    return prompt.apply(this, given);
  };
  prototype.sendCustomMessage = async function (message, options) {
    const send = (...given) => sendCustomMessage.apply(this, given);
    const note =
      options?.triggerTurn && stopped.has(this) && (await noteOf(this));
    if (!note) return send(message, options);
    const quietly = { triggerTurn: false };
    await send(message, quietly);
    await send(
      { customType: `${ownName}.note`, content: note, display: false },
      quietly,
    );
  };
}

// `before(session)` is called before any reload of a session's extensions and settings.
export function beforeReloads({ prototype }, before) {
  const { reload } = prototype;
  prototype.reload = function (...given) {
    before(this);
    return reload.apply(this, given);
  };
}

// Returns `definitionOf(ui, name)`: a tool as its extension has registered it, in the session that has this `ui`.
export function toolDefinitions({ prototype }) {
  const runners = new WeakMap();
  const { setUIContext } = prototype;
  prototype.setUIContext = function (...given) {
    setUIContext.apply(this, given);
    runners.set(this.getUIContext(), this);
  };
  return (ui, name) => runners.get(ui)?.getToolDefinition(name);
}

const reporting = new WeakSet();

// An extension can close its dialog with a signal, and pi does not tell its client. All extensions share this `ui`.
export function reportAborts(ui, tell, ownTitle) {
  if (reporting.has(ui)) return;
  reporting.add(ui);
  for (const method of ["select", "confirm", "input"]) {
    const open = ui[method];
    ui[method] = (title, content, options) => {
      const signal = title === ownTitle ? undefined : options?.signal;
      if (!signal || signal.aborted) return open(title, content, options);
      const key = crypto.randomUUID();
      const report = () => tell({ type: "dialogAborted", key });
      tell({ type: "abortableDialog", key });
      signal.addEventListener("abort", report);
      return open(title, content, options).finally(() =>
        signal.removeEventListener("abort", report),
      );
    };
  }
}
