// Markdown as safe DOM: no raw HTML, nothing from the network, and links only to the web and to files.
import DOMPurify from "dompurify";
import highlighter from "highlight.js/lib/common";
import MarkdownIt from "markdown-it";
import { piecesOf } from "./words";

const WEB = /^(?:https?:\/\/|mailto:)/i;
// As in Pandoc, `$` opens a formula only before a character, and closes it only after one and not before a digit.
const FORMULA =
  /\$\$(?! \w+ \w)([^`]+?)\$\$|\\\[([^]+?)\\\]|\\\((.+?)\\\)|(?<![\w$])\$(?![\s$({])((?:\\.|[^$\\`\n])*?[^\s$\\`])\$(?![\w$({])/y;
const FORMULA_ENDS = new Map([
  ["$$", "$$"],
  ["\\[", "\\]"],
]);
// A longer cell may wrap.
const SHORT_CELL = 24;

const markdown = new MarkdownIt({
  html: false,
  linkify: true,
  highlight: (code: string, language: string) =>
    highlighter.getLanguage(language) ? highlighter.highlight(code, { language, ignoreIllegals: true }).value : "",
});
const { escapeHtml } = markdown.utils;
markdown.linkify.set({ fuzzyLink: false, fuzzyEmail: false }); // `main.py` is no site.

markdown.inline.ruler.before("escape", "maths", (state, isSilent) => {
  FORMULA.lastIndex = state.pos;
  const found = "$\\".includes(state.src.charAt(state.pos)) && FORMULA.exec(state.src);
  if (!found || FORMULA.lastIndex > state.posMax) return false;
  if (!isSilent) {
    const token = state.push("maths", "", 0);
    [token.content, token.info] = [found.slice(1).join(""), (found[1] ?? found[2]) ? "display" : ""];
  }
  state.pos += found[0].length;
  return true;
});
// Between lines of its own, a formula comes before lists and headings, which its lines can look like.
markdown.block.ruler.before(
  "fence",
  "maths",
  (state, first, end, isSilent) => {
    const lineAt = (line: number) => state.getLines(line, line + 1, state.blkIndent, false).trim();
    const closing = FORMULA_ENDS.get(lineAt(first));
    let last = first + 1;
    while (closing && last < end && !state.isEmpty(last) && lineAt(last) !== closing) last++;
    if (!closing || last >= end || lineAt(last) !== closing) return false;
    if (isSilent) return true;
    const content = state.getLines(first + 1, last, state.blkIndent, false);
    Object.assign(state.push("maths", "", 0), { content, info: "display" });
    state.line = last + 1;
    return true;
  },
  { alt: ["paragraph"] },
);
markdown.renderer.rules.maths = (tokens, index) => {
  const { content, info } = tokens[index]!;
  return `<span class="maths ${info}">${escapeHtml(content)}</span>`;
};
// An image is a link. One to a file of this machine then gets its picture.
markdown.renderer.rules.image = (tokens, index) => {
  const token = tokens[index]!;
  const target = String(token.attrGet("src") ?? "");
  return `<a class="picture" href="${escapeHtml(target)}">${escapeHtml(token.content || target)}</a>`;
};
// The policy forbids `style`, in which markdown-it gives a column's alignment.
markdown.core.ruler.push("alignment", ({ tokens }) => {
  for (const token of tokens.filter(({ tag, attrs }) => attrs && (tag === "th" || tag === "td")))
    token.attrs = [["class", String(token.attrGet("style")).replace("text-align:", "")]];
});

function element(tag: string, className: string, data: Record<string, string> = {}): HTMLElement {
  const made = Object.assign(document.createElement(tag), className && { className });
  Object.assign(made.dataset, data);
  return made;
}

const iconButton = (action: string, label: string) =>
  Object.assign(element("button", `icon codicon codicon-${action}`, { action }), { title: label, ariaLabel: label });

function markLinks(fragment: DocumentFragment): void {
  for (const link of fragment.querySelectorAll("a")) {
    const target = link.getAttribute("href") ?? "";
    if (WEB.test(target)) link.title = target;
    else {
      link.removeAttribute("href");
      link.dataset.path = markdown.normalizeLinkText(target);
      if (link.matches(".picture")) Object.assign(link.dataset, { figure: "picture", source: link.dataset.path });
    }
  }
  for (const code of fragment.querySelectorAll<HTMLElement>(":not(pre, a) > code")) {
    if (/^\S*[./]\S+$/.test(code.textContent)) code.dataset.path = code.textContent;
  }
  const texts = [...fragment.querySelectorAll("p, li, td, strong, em")].flatMap(({ childNodes }) => [...childNodes]);
  for (const node of texts.filter((one) => one instanceof Text && !one.parentElement?.closest("a"))) {
    const pieces = piecesOf(node.textContent ?? "");
    const word = (text: string) => Object.assign(element("span", "", { path: text }), { textContent: text });
    if (pieces.some(({ kind }) => kind))
      node.replaceWith(...pieces.map((one) => (one.kind ? word(one.text) : one.text)));
  }
}

function boxCode(fragment: DocumentFragment, isLastOpen: boolean): void {
  const blocks = [...fragment.querySelectorAll("pre")];
  for (const pre of blocks) {
    const [box, tools] = [element("div", "code"), element("div", "code-tools")];
    tools.append(iconButton("copy", "Copy"), iconButton("insert", "Insert at cursor"));
    pre.replaceWith(box);
    box.append(tools, pre);
    if (isLastOpen && pre === blocks.at(-1)) continue;
    if (pre.querySelector(".language-mermaid"))
      Object.assign(box.dataset, { figure: "diagram", source: pre.textContent });
    if (pre.querySelector(".language-math"))
      box.replaceWith(Object.assign(element("span", "maths display"), { textContent: pre.textContent }));
  }
}

/** With `isLastOpen`, the last code block goes on, so it cannot be drawn as a figure yet. */
export function toFragment(source: string, isLastOpen: boolean): DocumentFragment {
  const clean = DOMPurify.sanitize(markdown.render(source), {
    RETURN_DOM_FRAGMENT: true,
    ALLOWED_ATTR: ["href", "class", "start"],
    ALLOW_DATA_ATTR: false,
    ADD_URI_SAFE_ATTR: ["href"], // Each is checked in `markLinks`.
  });
  const fragment = clean ?? new DocumentFragment();
  markLinks(fragment);
  boxCode(fragment, isLastOpen);
  for (const formula of fragment.querySelectorAll<HTMLElement>(".maths"))
    Object.assign(formula.dataset, { figure: "maths", source: formula.textContent });
  for (const cell of fragment.querySelectorAll("th, td"))
    if (cell.textContent.length > SHORT_CELL) cell.classList.add("long");
  return fragment;
}
