/** What common encoders escape: JavaScript's two, a form's, RFC 3986's, and Python's `quote`. */
const URL_ESCAPED = [
  /[^\w.!~*'()-]/gu,
  /[^\w.!~*'();/?:@&=+$,#-]/gu,
  /[^\w.*-]/gu,
  /[^\w.~-]/gu,
  /[^\w.~/-]/gu,
];
/** What encoders escape beyond JSON's minimum: all but ASCII (Python, PHP), and HTML's characters (Go). */
const JSON_ESCAPED = [/[\u007f-\uffff]/g, /[<>&\u2028\u2029]/g];
const ALWAYS_ESCAPED: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;" };
/** What XML writers and HTML templates escape beyond those. No two agree. */
const MARKUP_ESCAPES: Record<string, string>[] = [
  {},
  { '"': "&quot;" },
  ...["&apos;", "&#39;", "&#039;", "&#x27;"].map((apostrophe) => ({ '"': "&quot;", "'": apostrophe })),
  { '"': "&#34;", "'": "&#39;" },
  { '"': "&#34;", "'": "&#39;", "+": "&#43;" },
  { '"': "&quot;", "'": "&#x27;", "+": "&#x2B;" },
  { '"': "&quot;", "'": "&#x27;", "/": "&#x2F;" },
  { '"': "&quot;", "'": "&#x27;", "=": "&#x3D;", "`": "&#x60;" },
  { '"': "&quot;", "'": "&#39;", "=": "&#x3D;", "`": "&#x60;", "/": "&#x2F;" },
];
/** Where `openssl` and `base64` break their lines. */
const BASE64_LINES = [/.{64}(?=.)/g, /.{76}(?=.)/g];

/** The ways in which a program is likely to print `secret`. */
export function spellingsOf(secret: string): string[] {
  const encoders = [jsonSpellings, urlSpellings, markupSpellings, base64Spellings];
  return [secret, ...encoders.flatMap((spell) => spell(secret))];
}

function markupSpellings(secret: string): string[] {
  return MARKUP_ESCAPES.map((escapes) =>
    secret.replace(/\W/g, (mark) => escapes[mark] ?? ALWAYS_ESCAPED[mark] ?? mark),
  );
}

function jsonSpellings(secret: string): string[] {
  const minimal = escapeJson(secret);
  const extended = JSON_ESCAPED.flatMap((characters) =>
    inBothCases((spell) => minimal.replace(characters, (unit) => `\\u${spell(hex(unit.charCodeAt(0), 4))}`)),
  );
  // JSON held in a JSON string is escaped twice.
  return [minimal, ...extended].flatMap((text) => [text, text.replaceAll("/", "\\/"), escapeJson(text)]);
}

function urlSpellings(secret: string): string[] {
  return URL_ESCAPED.flatMap((characters) =>
    inBothCases((spell) =>
      secret.replace(characters, (character) =>
        Array.from(Buffer.from(character), (byte) => `%${spell(hex(byte, 2))}`).join(""),
      ),
    ),
  ).flatMap((text) => [text, text.replaceAll("%20", "+")]);
}

function base64Spellings(secret: string): string[] {
  const bytes = Buffer.from(secret);
  const alone = bytes.toString("base64");
  // Inside a longer text, such as "user:secret", it starts at one of three offsets, and the characters at
  // either end also depend on its neighbours.
  const cores = [0, 1, 2].map((offset) =>
    Buffer.concat([Buffer.alloc(offset), bytes])
      .toString("base64")
      .slice(Math.ceil((offset * 4) / 3), Math.floor(((offset + bytes.length) * 4) / 3)),
  );
  const wrapped = BASE64_LINES.map((line) => (cores[0] ?? "").replace(line, "$&\n"));
  return [alone, alone.replaceAll("=", ""), ...cores, ...wrapped].flatMap((text) => [
    text,
    text.replaceAll("+", "-").replaceAll("/", "_"),
    encodeURIComponent(text),
    escapeJson(text),
  ]);
}

function inBothCases(write: (spell: (digits: string) => string) => string): string[] {
  return [write((digits) => digits), write((digits) => digits.toUpperCase())];
}

function hex(value: number, width: number): string {
  return value.toString(16).padStart(width, "0");
}

function escapeJson(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}
