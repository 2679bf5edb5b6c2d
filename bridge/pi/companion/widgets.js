// Draws the widgets that are components, which pi drops when it has no terminal. Each is rendered to lines of text, and
// set as a widget of lines. This is loaded when an extension first sets one.

// The size that a component is told. A panel is seldom wider.
const TERMINAL = { columns: 64, rows: 40 };
// A spinner asks for many frames a second, and each would go to the editor.
const GAP_MS = 400;
// The terminal draws all its components whenever one changes, so some never ask.
const UNASKED_MS = 1000;

// Calls `show(lines)` whenever the component looks different. Returns what disposes of it.
export function draw(factory, theme, show, onError) {
  let component, timer, shown;
  let drawnAt = -Infinity;
  let dueAt = Infinity;
  let isDisposed = false;

  function drawIn(delay) {
    const at = performance.now() + delay;
    if (isDisposed || at >= dueAt) return;
    clearTimeout(timer);
    dueAt = at;
    timer = setTimeout(drawNow, Math.max(0, delay)).unref();
  }

  function drawNow() {
    drawnAt = performance.now();
    dueAt = Infinity;
    try {
      component ??= factory(tui, theme);
      const lines = component.render(TERMINAL.columns).map(String);
      if (!isDisposed && lines.join("\n") !== shown) show(lines);
      shown = lines.join("\n");
      drawIn(UNASKED_MS);
    } catch (error) {
      shown = undefined;
      if (!isDisposed) onError(error);
    }
  }

  const tui = {
    terminal: { ...TERMINAL },
    requestRender: () => drawIn(drawnAt + GAP_MS - performance.now()),
  };
  drawNow();
  return () => {
    isDisposed = true;
    clearTimeout(timer);
    try {
      component?.dispose?.();
    } catch {
      // It may use its session, which has ended.
    }
  };
}
