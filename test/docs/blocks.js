import { existsSync, readdirSync, readFileSync } from "node:fs";

export const PAGES = [
  "README.md",
  ...readdirSync("docs")
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
  ...readdirSync("examples")
    .map((name) => `examples/${name}/README.md`)
    .filter((page) => existsSync(page)),
];

/** The fenced examples of the manual. One whose first line is a comment with a path is that file. */
export function blocksOf(pages, ...languages) {
  return pages.flatMap((page) => {
    const source = readFileSync(page, "utf8");
    return Array.from(source.matchAll(/^```(\w*)\n(.*?)^```$/gms))
      .filter(([, language]) => languages.length === 0 || languages.includes(language))
      .map(({ 1: language, 2: text, index }) => ({
        page,
        place: `${page}:${source.slice(0, index).split("\n").length}`,
        language,
        text,
        file: /^(?:#|\/\/) ([\w./-]+\.\w+)\n/.exec(text)?.[1],
      }));
  });
}

/** The one block of `page` in `language` that holds `words`. */
export function blockOf(page, language, words = "") {
  const found = blocksOf([page], language).filter(({ text }) => text.includes(words));
  if (found.length !== 1) throw new Error(`${page} has ${found.length} ${language} blocks with "${words}".`);
  return found[0];
}
