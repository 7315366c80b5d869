import { unescape as percentDecode } from "node:querystring";

/** As in `Bearer xyz`, `session=xyz` and `Token token="xyz"`. */
const LABELLED = /^(?:[\w-]+ +)?(?:[\w-]+=(?!=))?"?([^\s"]+)"?$/;
const USER_AND_PASSWORD = /^([!-9;-~]*):(?!\/\/)([ -~]*)$/;
/** Where a service takes its key as the user name, the password is empty or one of these. */
const FILLER_PASSWORD = /^(.?|api_token|x-oauth-basic)$/;
/** Long, and with a digit or a capital, unlike the other words of a URL. */
const KEY_IN_URL = /^(?=.*[\dA-Z])[\w.~+=:-]{20,}$/;
const ORDINARY_WORD = /^[A-Z]?[a-z]{1,11}$/;

/** The credentials inside `secret`, which a service that has taken it apart may repeat alone. */
export function partsOf(secret: string): string[] {
  const bare = LABELLED.exec(secret)?.[1] ?? secret;
  const decoded = Buffer.from(bare, "base64").toString("latin1");
  const parts = [bare, ...passwordIn(bare), ...passwordIn(decoded), ...keysInUrl(bare)];
  // Redacting the last word of a phrase such as "open sesame" would damage ordinary text.
  return /^(bearer|basic|token) /i.test(secret) ? parts : parts.filter((part) => !ORDINARY_WORD.test(part));
}

function passwordIn(text: string): string[] {
  const [pair, user = "", password = ""] = USER_AND_PASSWORD.exec(text) ?? [];
  return pair ? [pair, FILLER_PASSWORD.test(password) ? user : password] : [];
}

function keysInUrl(text: string): string[] {
  const url = URL.parse(text);
  if (!url?.host) return [];
  // A database's path is its name.
  const path = url.protocol.startsWith("http") ? url.pathname.split("/") : [];
  const words = [url.username, ...path, ...url.searchParams.values()];
  return [percentDecode(url.password), ...words.filter((word) => KEY_IN_URL.test(word))];
}
