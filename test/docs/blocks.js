import { readdirSync, readFileSync } from "node:fs";

export const PAGES = [
  "README.md",
  ...readdirSync("docs")
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];

/** The fenced examples of the manual. One whose first line is a comment with a path is that file. */
export function blocksOf(pages, ...languages) {
  return pages.flatMap((page) => {
    const source = readFileSync(page, "utf8");
    return Array.from(source.matchAll(/^```(\w+)\n(.*?)^```$/gms))
      .filter(([, language]) => languages.includes(language))
      .map(({ 1: language, 2: text, index }) => ({
        place: `${page}:${source.slice(0, index).split("\n").length}`,
        language,
        text,
        file: /^(?:#|\/\/) ([\w./-]+\.\w+)\n/.exec(text)?.[1],
      }));
  });
}
