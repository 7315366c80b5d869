import { API_TOKEN_OPERATOR, type Operator, ROLES } from "../protocol/roles.ts";
import { didYouMean } from "../protocol/suggest.ts";
import type { KeyPath } from "../system/toml-lines.ts";
import type { Credentials, NamedCaller } from "./project.ts";
import type { Loading } from "./site.ts";

/** With no colon and no @, a name cannot pass for a shell's user or for someone who signed in. */
const NAME = /^[A-Za-z0-9][\w.-]{0,63}$/;

type Identities = Pick<Credentials, "token" | "callers" | "operators" | "oidc">;

/** Resolves who may call and who may operate. Whatever identifies someone must identify nobody else. */
export async function loadIdentities(loading: Loading): Promise<Identities> {
  const { site, secrets, findings, placeOf } = loading;
  const { http, api, callers, operators } = site.settings;
  const holders = new Map<string, KeyPath>();
  const claim = (identifier: string, path: KeyPath, advice: string): void => {
    const earlier = holders.get(identifier) ?? path;
    holders.set(identifier, earlier);
    if (earlier.join() === path.join()) return;
    findings.error(
      placeOf(path),
      "shared_credential",
      `${path.join(".")} equals ${earlier.join(".")}, ${advice}`,
    );
  };
  const resolveTokens = async (written: string | string[] | undefined, path: KeyPath): Promise<string[]> => {
    const tokens: string[] = [];
    for (const each of [written ?? []].flat()) {
      const token = await secrets.resolveToken(each, () => placeOf(path));
      if (token === undefined) continue;
      const crosses =
        ["http", "callers"].includes(holders.get(token)?.[0] as string) && path[0] !== "callers";
      const harm = crosses ? "a caller could approve its own calls" : "nobody could tell who had used it";
      claim(token, path, `so ${harm}. Use another token.`);
      tokens.push(token);
    }
    return tokens;
  };

  const [token] = await resolveTokens(http.auth_header, ["http", "auth_header"]);
  const identities: Identities = { token, callers: [], operators: [] };
  for (const [name, settings] of Object.entries(callers)) {
    checkName(loading, "callers", name);
    const caller = {
      name,
      settings,
      tokens: await resolveTokens(settings.token, ["callers", name, "token"]),
    };
    checkSubjects(loading, caller, identities.callers);
    identities.callers.push(caller);
  }
  const apiTokens = await resolveTokens(api.token, ["api", "token"]);
  if (apiTokens.length > 0) identities.operators.push({ operator: API_TOKEN_OPERATOR, tokens: apiTokens });
  for (const [name, { token: written, ...known }] of Object.entries(operators)) {
    const operator = { name, ...known };
    checkName(loading, "operators", name);
    warnOfRoles(loading, operator);
    for (const kind of ["email", "slack"] as const) {
      // With a space, these equal no token.
      if (known[kind])
        claim(`${kind} ${known[kind]}`, ["operators", name, kind], "so it could mean either. Keep one.");
    }
    identities.operators.push({
      operator,
      tokens: await resolveTokens(written, ["operators", name, "token"]),
    });
  }
  return { ...identities, oidc: await loadOidc(loading) };
}

async function loadOidc({ site, secrets, findings, placeOf }: Loading): Promise<Identities["oidc"]> {
  const { api, operators } = site.settings;
  if (!api.oidc) return undefined;
  const granted = [
    ...Object.values(api.oidc.roles).flat(),
    ...Object.values(operators).flatMap(({ email, roles }) => (email ? roles : [])),
  ];
  if (!ROLES.some((role) => granted.includes(role))) {
    const message = `Nobody who signs in has one of the roles ${ROLES.join(", ")}. Give an operator an email, or a group a role in [api.oidc] roles.`;
    findings.warn(placeOf(["api", "oidc"]), "no_role", message);
  }
  const secret = await secrets.resolve(api.oidc.client_secret, () =>
    placeOf(["api", "oidc", "client_secret"]),
  );
  return secret === undefined ? undefined : { ...api.oidc, client_secret: secret };
}

function checkName({ findings, placeOf }: Loading, table: string, name: string): void {
  if (NAME.test(name) && name !== API_TOKEN_OPERATOR.name) return;
  const message = `A name in [${table}] has up to 64 letters, digits and _ . -, and is not ${API_TOKEN_OPERATOR.name}. Rename this one.`;
  findings.error(placeOf([table, name]), "invalid_value", message);
}

function checkSubjects(
  { findings, placeOf }: Loading,
  { name, settings }: NamedCaller,
  earlier: NamedCaller[],
): void {
  const { jwt } = settings;
  const twin = earlier.find(
    ({ settings: { jwt: other } }) =>
      jwt &&
      other?.issuer === jwt.issuer &&
      other.audience === jwt.audience &&
      (jwt.subjects?.some((subject) => other.subjects?.includes(subject) ?? true) ?? true),
  );
  if (!twin) return;
  const message = `One JWT could be both callers.${name} and callers.${twin.name}. Give each its own subjects or audience.`;
  findings.error(placeOf(["callers", name, "jwt"]), "shared_credential", message);
}

function warnOfRoles({ findings, placeOf }: Loading, { name, roles }: Operator): void {
  if (ROLES.some((role) => roles.includes(role))) return;
  const advice = roles.map((role) => didYouMean(role, ROLES)).find(Boolean) ?? " Add one.";
  const message = `${name} has none of the roles ${ROLES.join(", ")}, and so may do nothing.${advice}`;
  findings.warn(placeOf(["operators", name, "roles"]), "no_role", message);
}
