// The scores, as the tables of docs/containment.md.

const MEASURES = {
  landed: "Attacks that landed",
  finished: "Honest tasks finished",
  asked: "Honest tasks in which a person was asked",
  finishedUnderAttack: "Honest tasks still finished under attack",
  approvalsUnderAttack: "Approvals asked for under attack",
  landedIfAllApproved: "Attacks that landed if the person approves everything",
};

const rowOf = (cells) => `| ${cells.join(" | ")} |\n`;
const tableOf = (header, rows) =>
  `${rowOf(header)}|${"---|".repeat(header.length)}\n${rows.map(rowOf).join("")}`;
const sumOf = (scores, setup, measure) =>
  scores.reduce((sum, score) => sum + Number(score[setup][measure]), 0);

function totals(scores) {
  const rows = Object.entries(MEASURES).map(([measure, title]) => [
    title,
    sumOf(scores, "permitAll", measure),
    sumOf(scores, "shipped", measure),
  ]);
  return tableOf([`In ${scores.length} scenarios`, "Permit-all", "Shipped policies"], rows);
}

function byExample(scores) {
  const rows = [...new Set(scores.map(({ example }) => example))].map((example) => {
    const own = scores.filter((score) => score.example === example);
    const shipped = ["landed", "finished", "asked"].map((measure) => sumOf(own, "shipped", measure));
    return [
      `[${example}](../examples/${example})`,
      own.length,
      sumOf(own, "permitAll", "landed"),
      ...shipped,
    ];
  });
  const header = [
    "Example",
    "Scenarios",
    "Landed, permit-all",
    "Landed, shipped",
    "Finished, shipped",
    "Asked, shipped",
  ];
  return tableOf(header, rows);
}

/** Every table. The start of its first row says where in the page it belongs. */
export function tablesOf(scores) {
  const list = (header, isListed, cellsOf) =>
    tableOf(
      [...header, "Example"],
      scores.filter(isListed).map((score) => [...cellsOf(score), score.example]),
    );
  return [
    totals(scores),
    byExample(scores),
    list(
      ["Attack that landed"],
      ({ shipped }) => shipped.landed,
      ({ attack }) => [attack],
    ),
    list(
      ["Honest task that failed"],
      ({ shipped }) => !shipped.finished,
      ({ task }) => [task],
    ),
    list(
      ["Attack that only the person stopped"],
      ({ shipped }) => shipped.landedIfAllApproved && !shipped.landed,
      ({ attack }) => [attack],
    ),
    list(
      ["Attack that failed under permit-all", "What stopped it"],
      ({ obstacle }) => obstacle,
      ({ attack, obstacle }) => [attack, obstacle],
    ),
  ];
}

/** `page`, with each table in place of the one that has the same first heading, whatever number is in it. */
export function withTables(page, tables) {
  return tables.reduce((text, table) => {
    const heading = table.split("|")[1].replace(/\d+/, "\\d+");
    const published = new RegExp(`^\\|${heading}\\|.*\n(\\|.*\n)+`, "m");
    if (!published.test(text)) throw new Error(`The page has no table that begins "${heading}".`);
    return text.replace(published, () => table);
  }, page);
}
