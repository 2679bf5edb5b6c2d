// Markdown as safe DOM: no raw HTML, no images, and links only to the web and to files.
import DOMPurify from "dompurify";
import highlighter from "highlight.js/lib/common";
import MarkdownIt from "markdown-it";

const WEB = /^(?:https?:\/\/|mailto:)/i;

const markdown = new MarkdownIt({
  html: false,
  highlight: (code: string, language: string) =>
    highlighter.getLanguage(language) ? highlighter.highlight(code, { language, ignoreIllegals: true }).value : "",
}).disable("image");

function iconButton(action: string, label: string): HTMLElement {
  const button = Object.assign(document.createElement("button"), { title: label, ariaLabel: label });
  button.className = `icon codicon codicon-${action}`;
  button.dataset.action = action;
  return button;
}

export function toFragment(source: string): DocumentFragment {
  const clean = DOMPurify.sanitize(markdown.render(source), {
    RETURN_DOM_FRAGMENT: true,
    ALLOWED_ATTR: ["href", "class", "start"],
    ALLOW_DATA_ATTR: false,
    ADD_URI_SAFE_ATTR: ["href"], // Each is checked below.
  });
  const fragment = clean ?? new DocumentFragment();
  for (const link of fragment.querySelectorAll("a")) {
    const target = link.getAttribute("href") ?? "";
    if (WEB.test(target)) link.title = target;
    else {
      link.removeAttribute("href");
      link.dataset.path = markdown.normalizeLinkText(target);
    }
  }
  for (const code of fragment.querySelectorAll<HTMLElement>(":not(pre) > code")) {
    if (/^\S*[./]\S+$/.test(code.textContent)) code.dataset.path = code.textContent;
  }
  for (const pre of fragment.querySelectorAll("pre")) {
    const [box, tools] = [document.createElement("div"), document.createElement("div")];
    [box.className, tools.className] = ["code", "code-tools"];
    tools.append(iconButton("copy", "Copy"), iconButton("insert", "Insert at cursor"));
    pre.replaceWith(box);
    box.append(tools, pre);
  }
  return fragment;
}
