import { readFile } from "node:fs/promises";
import type { FastifyInstance } from "fastify";
import { sendProblem } from "../http/send.ts";
import { sha256 } from "../system/hash.ts";

const BUILT = new URL("../../dist/console/", import.meta.url);

/** All that the console's build writes. No part of a request ever names a file. */
const FILES = [
  { path: "/", file: "index.html", type: "text/html; charset=utf-8" },
  { path: "/console.js", file: "console.js", type: "text/javascript; charset=utf-8" },
  { path: "/console.css", file: "console.css", type: "text/css; charset=utf-8" },
  { path: "/theme.js", file: "theme.js", type: "text/javascript; charset=utf-8" },
  { path: "/icon.svg", file: "icon.svg", type: "image/svg+xml" },
];

const HEADERS = {
  "content-security-policy": [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].join("; "),
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  // Kept, but checked on every load, so that an upgrade never meets the previous console.
  "cache-control": "no-cache",
};

interface Content {
  body: Buffer;
  etag: string;
}

/** Serves the console without a token: its files hold no data. Each is read when first asked for. */
export function serveConsole(app: FastifyInstance): void {
  for (const { path, file, type } of FILES) {
    let content: Content | undefined;
    app.get(path, async (request, reply) => {
      content ??= await readBuilt(file);
      if (!content) {
        const detail = "This installation has no console, because it was not built with npm run build.";
        return sendProblem(reply, { code: "not_found", detail });
      }
      reply.headers(HEADERS).header("etag", content.etag);
      if (request.headers["if-none-match"]?.includes(content.etag)) return reply.code(304).send();
      return reply.type(type).send(content.body);
    });
  }
}

async function readBuilt(file: string): Promise<Content | undefined> {
  try {
    const text = await readFile(new URL(file, BUILT), "utf8");
    return { body: Buffer.from(text), etag: `"${sha256(text).slice(0, 32)}"` };
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw error;
  }
}
