// Maths, diagrams and pictures. Their libraries are loaded on first use, and until then each shows its source.
import type Katex from "katex";
import { request } from "./host";
import { whenReleased } from "./pressing";

const base = (document.currentScript as HTMLScriptElement | null)?.src;
const address = (name: string) => new URL(name, base).href;
const DIAGRAM_MS = 10_000;
const LONGEST_FORMULA = 4000;

let katex: Promise<typeof Katex> | undefined;
let worker: Promise<Worker> | undefined;
let lastDiagram: Promise<unknown> = Promise.resolve();

async function drawMaths(element: HTMLElement, source: string): Promise<void> {
  if (!katex) {
    document.head.append(
      Object.assign(document.createElement("link"), { rel: "stylesheet", href: address("maths.css") }),
    );
    katex = import(address("maths.js")).then((loaded: { default: typeof Katex }) => loaded.default);
  }
  const [library, drawn] = [await katex, document.createElement("span")];
  await new Promise((resolve) => setTimeout(resolve)); // Each formula is a task of its own.
  if (source.length > LONGEST_FORMULA || !element.isConnected) return;
  library.render(source, drawn, { displayMode: element.matches(".display"), maxSize: 20, strict: false });
  whenReleased(() => element.replaceChildren(drawn));
}

/** Mermaid runs in a worker, and its SVG is shown as a picture, in which nothing can run or load. */
async function svgOf(source: string): Promise<string> {
  // A webview can start a worker only from a blob.
  worker ??= fetch(address("diagrams.js")).then(async (got) => new Worker(URL.createObjectURL(await got.blob())));
  const running = await worker;
  running.postMessage({ source, isDark: !document.body.matches(".vscode-light, .vscode-high-contrast-light") });
  return new Promise((resolve, reject) => {
    const giveUp = () => (running.terminate(), (worker = undefined), reject(new Error("It took too long.")));
    const timer = setTimeout(giveUp, DIAGRAM_MS);
    running.onmessage = ({ data }: MessageEvent<{ svg?: string; error?: string }>) => {
      clearTimeout(timer);
      if (data.svg) resolve(data.svg);
      else reject(new Error(data.error));
    };
  });
}

async function drawDiagram(element: HTMLElement, source: string): Promise<void> {
  const svg = lastDiagram.then(() => svgOf(source));
  lastDiagram = svg.catch(() => {});
  await showPicture(element, `data:image/svg+xml,${encodeURIComponent(await svg)}`, "Diagram");
}

async function showPicture(element: HTMLElement, src: string | null, alt: string): Promise<void> {
  if (!src) return;
  const picture = Object.assign(new Image(), { src, alt, title: "Click to enlarge or shrink", tabIndex: 0 });
  await picture.decode();
  whenReleased(() => {
    element.querySelector("img")?.remove();
    element.classList.add("drawn");
    element.append(picture);
  });
}

/** Fills in an element of `render.ts`. If that fails, its source stays, with the cause as its tooltip. */
export function drawFigure(element: HTMLElement, chat: string): void {
  const { figure, source = "" } = element.dataset;
  const drawing =
    figure === "maths"
      ? drawMaths(element, source)
      : figure === "diagram"
        ? drawDiagram(element, source)
        : request("pi/getImage", { chat, source }).then((url) => showPicture(element, url, element.textContent));
  element.dataset.chat = chat;
  drawing.catch((error: Error) => (element.title = error.message));
}

// A diagram has the colours of the theme in it.
new MutationObserver(() => {
  for (const diagram of document.querySelectorAll<HTMLElement>(".drawn[data-figure=diagram]")) drawFigure(diagram, "");
}).observe(document.body, { attributeFilter: ["data-vscode-theme-kind"] });
