// While a button of the mouse is down, nothing is drawn. A click is lost if its target moves before the button is up.

let isPressed = false;
const waiting = new Set<() => void>();

/** Does the work now, or once the press is over. */
export function whenReleased(work: () => void): void {
  if (isPressed) waiting.add(work);
  else work();
}

function release(): void {
  if (!isPressed) return;
  isPressed = false;
  const held = [...waiting];
  waiting.clear();
  setTimeout(() => held.forEach(whenReleased)); // The click comes first.
}

const controlAt = ({ target }: Event) => (target as Element).closest?.("button, a, [role=option]");

/** The first click of a double click can close a menu or move a row. The second is not meant for what is there then. */
function watchDoubleClicks(): void {
  let first: Element | null | undefined;
  addEventListener("mousedown", (event) => event.detail > 1 || (first = controlAt(event)), true);
  function onClick(event: MouseEvent) {
    if (event.detail < 2 || controlAt(event) === first) return;
    event.preventDefault();
    event.stopPropagation();
  }
  addEventListener("click", onClick, true);
}

export function watchPresses(): void {
  watchDoubleClicks();
  addEventListener("pointerdown", ({ button }) => (isPressed = button === 0), true);
  for (const type of ["pointerup", "pointercancel", "keydown"]) addEventListener(type, release, true);
  addEventListener("blur", release);
  addEventListener("pointermove", ({ buttons }) => buttons || release(), true); // It was let go outside the page.
}
