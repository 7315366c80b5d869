const UUID = /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
const REQUEST_ID_WITH_KEY = /^req_[0-9a-f]{12}([0-9a-f]{32})$/;

/** A UUID, bare or quoted and in either letter case, in its one stored spelling. */
export function parseKey(text: string): string | undefined {
  const bare = text.startsWith('"') && text.endsWith('"') ? text.slice(1, -1) : text;
  const key = bare.toLowerCase();
  return UUID.test(key) ? key : undefined;
}

/** The first UUID in text that was pasted, such as a link. */
export function uuidIn(text: string): string | undefined {
  return /[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}/.exec(text.toLowerCase())?.[0];
}

/** Text without the quotes, brackets and comma that come along when it is copied out of JSON or a chat. */
export function withoutWrapping(text: string): string {
  return text.replace(/^[\s"'`“‘<]{1,8}|[\s"'`”’>,;…]{1,8}$/g, "");
}

/** The least and the greatest key that begin with `start`, which must have at least eight characters. */
export function keyRangeOf(start: string): [string, string] | undefined {
  const filled = (digit: string): string | undefined =>
    parseKey(start + hyphenate(digit.repeat(32)).slice(start.length));
  const [least, greatest] = [filled("0"), filled("f")];
  return start.length >= 8 && least && greatest ? [least, greatest] : undefined;
}

/** A version 8 UUID from the start of a hex digest. */
export function uuidFromDigest(hex: string): string {
  const variant = "89ab"[Number.parseInt(hex.charAt(16), 16) % 4];
  return hyphenate(`${hex.slice(0, 12)}8${hex.slice(13, 16)}${variant}${hex.slice(17, 32)}`);
}

/**
 * A request's id ends in its key, where it has one. So the id of any retry leads to the run, with no
 * write per request and even if the store was down when the error was sent.
 */
export function newRequestId(key?: string): string {
  return `req_${crypto.randomUUID().slice(-12)}${key?.replaceAll("-", "") ?? ""}`;
}

/** The same request's id, ending in `key`. An MCP request's run is known only once the request has been read. */
export function requestIdFor(requestId: string, key: string | undefined): string {
  return key === undefined ? requestId : requestId.slice(0, "req_".length + 12) + key.replaceAll("-", "");
}

/** The request id in text that was pasted, such as an error's `instance`. */
export function requestIdIn(text: string): string | undefined {
  return /req_[0-9a-f]{12}(?:[0-9a-f]{32})?(?![0-9a-f])/.exec(text)?.[0];
}

export function keyOfRequestId(requestId: string): string | undefined {
  const hex = REQUEST_ID_WITH_KEY.exec(requestId)?.[1];
  return hex && hyphenate(hex);
}

/** A version 7 UUID. Its time order keeps inserts at the end of an index. */
export function newOrderedId(): string {
  const time = Date.now().toString(16).padStart(12, "0");
  return `${time.slice(0, 8)}-${time.slice(8)}-7${crypto.randomUUID().slice(15)}`;
}

function hyphenate(hex: string): string {
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-${hex.slice(12, 16)}-${hex.slice(16, 20)}-${hex.slice(20)}`;
}

export const MAX_THREAD_KEY_BYTES = 256;
