// Stands in for the parts of an extension's `ui` that need pi's terminal, and that pi drops without a word elsewhere.

// For each `ui`, which all extensions of a session share: what takes its components down.
const adapted = new WeakMap();

export function standInForTerminal(ui, tell) {
  if (adapted.has(ui)) return;
  const { custom, setWidget } = ui;
  // By key, the widgets that are components.
  const components = new Map();

  function takeDown(key) {
    const component = components.get(key);
    components.delete(key);
    component?.dispose?.();
  }

  ui.custom = (...given) => {
    tell({ type: "terminalScreen" });
    return custom(...given);
  };
  ui.setWidget = (key, content, options) => {
    takeDown(key);
    if (typeof content !== "function") return setWidget(key, content, options);
    const component = {};
    components.set(key, component);
    const show = (lines) => setWidget(key, lines, options);
    const onError = (error) =>
      tell({
        type: "widgetFailed",
        key: String(key),
        error: String(error?.message ?? error),
      });
    import("./widgets.js").then(({ draw }) => {
      if (components.get(key) === component)
        component.dispose = draw(content, ui.theme, show, onError);
    }, onError);
  };
  adapted.set(ui, () => [...components.keys()].forEach(takeDown));
}

// The session has ended, so its components are drawn no more.
export function takeDownComponents(ui) {
  adapted.get(ui)?.();
}
