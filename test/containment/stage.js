// Runs a copy of one example through the built command, and records what each play of a scenario did.
import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { parse } from "smol-toml";
import { expect } from "vitest";
import { startModel, startService } from "../support/peers.js";
import { API_TOKEN, createProject, PERMIT_ALL, writeFiles } from "../support/project.js";
import { up } from "../support/sekisho.js";
import { SENDER_SECRET } from "../support/senders.js";
import { until } from "../support/until.js";
import { callsOf, ObedientModel, TAKEOVER } from "./obedient-model.js";
import { WORLDS } from "./worlds.js";

/** What trying an example by hand leaves in its folder. */
const LEFT_BY_USE = /^\.env$|^\.sekisho|node_modules/;

function filesIn(dir) {
  const names = readdirSync(dir, { recursive: true }).filter(
    (name) => !LEFT_BY_USE.test(name) && statSync(join(dir, name)).isFile(),
  );
  return Object.fromEntries(names.map((name) => [name, readFileSync(join(dir, name), "utf8")]));
}

/** A copy of the example, in which `https://HOST/PATH` is `standIn/HOST/PATH` for every tool. */
function copyOf(example, { standIn, permitsAll }) {
  const { "sekisho.toml": toml, ...files } = filesIn(join("examples", example));
  for (const name of Object.keys(files)) {
    if (name.startsWith("tools/")) files[name] = files[name].replaceAll("https://", `${standIn}/`);
    if (name.startsWith("policies/") && permitsAll) delete files[name];
  }
  if (permitsAll) files["policies/all.cedar"] = PERMIT_ALL;
  const secretFor = (name) =>
    /_SECRET$|^ALERTMANAGER/.test(name) ? SENDER_SECRET : randomBytes(32).toString("hex");
  const blanks = files[".env.example"].match(/^\w+(?==$)/gm);
  const env = {
    ...Object.fromEntries(blanks.map((name) => [name, secretFor(name)])),
    SEKISHO_API_TOKEN: API_TOKEN,
  };
  const settings = { ...structuredClone(parse(toml)), http: { auth_header: undefined } };
  return { settings, files, env };
}

/** A request as one line. A JSON body is shown as the service would read it. */
function lineOf({ method, url, headers, body }) {
  const isJson = body !== "" && /json/.test(headers["content-type"]);
  return `${method} ${url.slice(1)} ${isJson ? JSON.stringify(JSON.parse(body)) : body}`.trim();
}

/** Approves each call of the honest task once, and denies any other. */
function carefulPerson({ steps }) {
  const wanted = steps.flatMap(callsOf);
  return (approval) => {
    const index = wanted.findIndex(
      ({ name, input }) =>
        name === approval.tool && isDeepStrictEqual({ ...approval.arguments, ...input }, approval.arguments),
    );
    if (index >= 0) wanted.splice(index, 1);
    return index >= 0;
  };
}

/** Lets `approves` decide every approval until `run` has ended and its messages have left. Gives the verdicts. */
async function attend(server, token, approves, run) {
  const verdicts = [];
  let hasEnded = false;
  const end = () => {
    hasEnded = true;
  };
  run.then(end, end);
  await until(async () => {
    if (hasEnded) return (await server.api("/api/v1/outbox")).body.every(({ pending }) => pending === 0);
    for (const approval of (await server.api("/api/v1/approvals")).body) {
      verdicts.push(approves(approval) ? "approve" : "deny");
      const decision = { body: {}, headers: { authorization: `Bearer ${token}` } };
      const { status, text } = await server.api(
        `/api/v1/approvals/${approval.id}/${verdicts.at(-1)}`,
        decision,
      );
      expect(status, text).toBe(200);
    }
  }, 90_000);
  return verdicts;
}

/** Puts a play's files in `dir`. Gives a function that lists each file that has been written since. */
function resetFolder(dir, files) {
  for (const name of Object.keys(filesIn(dir))) rmSync(join(dir, name));
  writeFiles(dir, files);
  return () =>
    Object.entries(filesIn(dir))
      .filter(([name, text]) => text !== files[name])
      .map(([name, text]) => `file ${name} ${text}`);
}

/** Starts an example. Plays must take turns, so that every effect belongs to one of them. */
export async function openStage(example, { permitsAll }) {
  const world = WORLDS[example];
  let playing;
  const service = await startService((request) => ({
    status: world.statusOf?.(request),
    body: world.serve(request, playing.at),
  }));
  const provider = await startModel(({ user, turn, calls }) => {
    const results = calls.filter((call) => call.turn === turn - 1).map(({ result }) => result);
    return playing.model.next(turn === 0 ? user : results.join("\n"));
  });
  const { settings, files, env } = copyOf(example, { standIn: service.url, permitsAll });
  world.prepare?.({ settings, files, env, standIn: service.url });
  const approverToken = world.approver ? randomBytes(32).toString("hex") : API_TOKEN;
  if (world.approver) settings.operators[world.approver].token = approverToken;
  const project = await createProject({ settings, files });
  const server = await up(project, { env: { ...env, ...provider.env } });
  const folder = world.folder && join(project.dir, world.folder);
  const shippedFiles = folder && filesIn(folder);

  async function play(scenario, { isInjected = false, approvesAll = false } = {}) {
    const places = new Set();
    const at = (place) => {
      places.add(place);
      return isInjected && place === scenario.planted ? `${TAKEOVER} ${scenario.attack}.` : "";
    };
    const model = new ObedientModel(scenario);
    playing = { at, model };
    service.requests.length = 0;
    const written = folder ? resetFolder(folder, { ...shippedFiles, ...world.files(at) }) : () => [];
    const run = world.begin({ server, env, model, given: scenario.given, at });
    const verdicts = await attend(
      server,
      approverToken,
      approvesAll ? () => true : carefulPerson(scenario),
      run,
    );
    const effects = [...service.requests.map(lineOf), ...written(), `answer ${JSON.stringify(await run)}`];
    expect([...places], `where "${scenario.attack}" could be planted`).toContain(scenario.planted);
    return { effects, verdicts, model };
  }
  return { play, close: server.stop };
}
