// The bundle that is loaded for the first formula.
export { default } from "katex";
