const figure = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });

const row = (measure, value, unit, target, isMet) => ({
  measure,
  found: `${figure(value)}${unit}`,
  target,
  isMet,
});

export const plain = (measure, value, unit = "") => row(measure, value, unit, "");
export const atLeast = (measure, value, bound, unit) =>
  row(measure, value, unit, `at least ${bound}${unit}`, value >= bound);
export const atMost = (measure, value, bound, unit) =>
  row(measure, value, unit, `at most ${bound}${unit}`, value <= bound);

export function table(rows) {
  const lines = rows.map(
    ({ measure, found, target, isMet }) =>
      `| ${measure} | ${found} | ${target}${isMet === false ? " (missed)" : ""} |`,
  );
  return ["| Measure | Found | Target |", "|---|--:|---|", ...lines].join("\n");
}
