// Bringing DOM up to date in place. An element that stays keeps its focus, its hover and how far it is scrolled.

/** What an element was drawn from. One that is filled in later, such as a diagram, is left alone while this holds. */
const sourceOf = (node: Node) =>
  node instanceof HTMLElement ? (node.dataset.source ?? node.dataset.action) : undefined;

export function morph(target: Node, wanted: Node): void {
  const children = [...wanted.childNodes];
  children.forEach((child, index) => {
    const old = target.childNodes[index];
    if (!old) target.appendChild(child);
    else if (old.nodeName !== child.nodeName || sourceOf(old) !== sourceOf(child)) old.replaceWith(child);
    else if (old instanceof Text) updateText(old, child.textContent ?? "");
    else if (old instanceof Element && sourceOf(old) === undefined) updateElement(old, child as Element);
  });
  while (target.childNodes.length > children.length) target.lastChild?.remove();
}

function updateText(old: Text, text: string): void {
  if (!text.startsWith(old.data)) old.data = text;
  else if (text.length > old.length) old.appendData(text.slice(old.length));
}

function updateElement(old: Element, wanted: Element): void {
  const isSameLink =
    old.hasAttribute("data-path") && old.getAttribute("data-path") === wanted.getAttribute("data-path");
  for (const name of isSameLink ? [] : old.getAttributeNames())
    if (!wanted.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of wanted.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  morph(old, wanted);
}
