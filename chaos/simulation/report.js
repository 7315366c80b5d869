import { FAULTS, PLACES } from "./faults.js";

const NAME_WIDTH = 22;
const COLUMN_WIDTH = 12;

/** The lines that say what a simulation met. */
export function* describeCounts(counts) {
  const { faults: _, "store operations crashed at": operations = {}, ...groups } = counts.groups;
  const row = (name, cells) =>
    name.padEnd(NAME_WIDTH) + cells.map((cell) => `${cell}`.padStart(COLUMN_WIDTH)).join("");
  yield row("faults at a", PLACES);
  for (const fault of FAULTS)
    yield row(
      `  ${fault}`,
      PLACES.map((place) => counts.of("faults", `${fault} at a ${place}`)),
    );
  yield `store operations crashed at: ${Object.keys(operations).sort().join(", ")}`;
  for (const group of Object.keys(groups).sort()) {
    yield group;
    for (const [name, count] of Object.entries(groups[group])) yield `  ${name}: ${count}`;
  }
}

/** The faults and features that a simulation never met, and so says nothing about. */
export function neverMet(counts) {
  const faults = FAULTS.flatMap((fault) => PLACES.map((place) => `${fault} at a ${place}`));
  return [
    ...faults.filter((name) => counts.of("faults", name) === 0),
    ...Object.keys(counts.groups.runs).filter((name) => counts.of("runs", name) === 0),
  ];
}
