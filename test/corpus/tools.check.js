import { readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { describe, expect, test } from "vitest";
import { loadTools } from "../../src/toolclad/load-tools.ts";
import { prepareCall } from "../../src/toolclad/prepare-call.ts";
import { toolOf } from "../toolclad/support.js";

// These files are only compiled: nothing here runs a tool or contacts an address.
const CORPUS = resolve("../shared/corpus");
const read = (file) => ({ file, text: readFileSync(join(CORPUS, file), "utf8") });
const manifests = readdirSync(CORPUS, { recursive: true }).filter((file) => file.endsWith(".clad.toml"));
const scope = { file: "scope.toml", text: '[scope]\ndomains = ["example.com"]' };
const load = (source) => loadTools({ manifests: [source], types: read("toolclad/toolclad.toml"), scope });

test("the corpus holds manifests", () => expect(manifests.length).toBeGreaterThan(0));

describe.each(manifests)("%s", (file) => {
  test("loads, and the examples in its errors make a valid call", () => {
    const { tools, diagnostics } = load(read(file));
    expect(diagnostics.filter(({ severity }) => severity === "error")).toEqual([]);
    const { errors } = prepareCall(tools[0], {});
    const input = Object.fromEntries(errors.map(({ field, example }) => [field, example]));
    expect(prepareCall(tools[0], input)).toMatchObject({ ok: true });
  });

  test("reads the same with CRLF", () => {
    const { text } = read(file);
    const [plain, crlf] = [text, text.replaceAll("\n", "\r\n")].map((variant) =>
      load({ file, text: variant }),
    );
    expect(crlf.diagnostics).toEqual(plain.diagnostics);
    expect(crlf.tools[0].parameters).toEqual(plain.tools[0].parameters);
  });
});

test.each([
  [
    "curl_fetch",
    { url: "https://example.com/a", headers: "Accept: text/html" },
    "curl|-s|-S|-X|GET|--max-time|25|-w|\\n%{http_code}|-H|Accept: text/html|https://example.com/a",
  ],
  [
    "nmap_scan",
    { target: "example.com", scan_type: "ping" },
    "nmap|-sn|-PE|--max-rate|1000|-oX|{_output_file}|--no-stylesheet|-v||example.com",
  ],
  [
    "nikto_scan",
    { target: "example.com", max_rate: 5 },
    "nikto|-h|http://example.com:80|-maxtime|600s|-Format|json|-Plugins|@@ALL|-maxrate|5",
  ],
])("%s resolves to its command", (name, input, argv) => {
  const [tool] = load(read(`toolclad/examples/${name}.clad.toml`)).tools;
  expect(prepareCall(tool, input).call.resolved.argv.join("|")).toBe(argv);
});

describe("the scope vectors", () => {
  const { vectors } = JSON.parse(read("toolclad/scope_vectors.json").text);
  const passes = (type, allowed, v) => {
    const manifest = `dispatch = "callback"\n[args]\nv = { type = "${type}", required = true, scope_check = true }`;
    return prepareCall(toolOf(manifest, { scope: `[scope]\ntargets = ${JSON.stringify(allowed)}` }), { v })
      .ok;
  };

  test.each([...vectors.ipv4_in_cidr, ...vectors.ipv6_in_cidr])("$ip in $cidr", ({ ip, cidr, expected }) => {
    expect(passes("scope_target", [cidr], ip)).toBe(expected);
  });
  test.each(vectors.hostname_wildcard_match)("$hostname in $pattern", ({ hostname, pattern, expected }) => {
    expect(passes("scope_target", [pattern], hostname)).toBe(expected);
  });
  test.each(vectors.scope_target_validation)("$note", ({ value, valid }) => {
    expect(passes("scope_target", ["0.0.0.0/0", "::/0", "*.com"], value)).toBe(valid);
  });
  test.each(vectors.url_scope_check)("$url", ({ url, allowed_hosts, expected }) => {
    expect(passes("url", allowed_hosts, url)).toBe(expected);
  });
});
