// The worker that turns Mermaid's text into SVG.
import mermaid from "mermaid";

onmessage = ({ data: { source, isDark } }: MessageEvent<{ source: string; isDark: boolean }>) => {
  mermaid.render("diagram", source, { config: { theme: isDark ? "dark" : "neutral" } }).then(
    ({ svg, width, height }) => {
      // A picture needs a size of its own.
      const sized = (tag: string) =>
        tag.replace(/ (?:width|height)="[^"]*"/g, "").replace("<svg", `<svg width="${width}" height="${height}"`);
      postMessage({ svg: svg.replace(/<svg[^>]*>/, sized) });
    },
    (error: Error) => postMessage({ error: error.message }),
  );
};
