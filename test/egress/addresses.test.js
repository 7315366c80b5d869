import { describe, expect, it } from "vitest";
import { isPublicAddress } from "../../src/egress/addresses.ts";
import { allowPrivateProblem, compileAllowList } from "../../src/egress/allow-list.ts";

// Every address in this file is classified as a string, and none is dialled.
const words = (text) => text.trim().split(/\s+/);

describe("isPublicAddress", () => {
  it.each(
    words(`
      0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 127.0.0.1 169.254.169.254 172.16.0.1 172.31.255.255 192.0.0.192
      192.0.2.1 192.168.1.1 198.18.0.1 203.0.113.9 224.0.0.1 240.0.0.1 255.255.255.255 168.63.129.16
      2130706433 0x7f000001 0x7f.0.0.1 0177.0.0.1 017700000001 127.1 0
      :: ::1 [::1] fe80::1 fe80::1%eth0 fc00::1 fd00:ec2::254 fec0::1 ff02::1 100::1 2001:db8::1 2001::1
      ::ffff:127.0.0.1 ::ffff:7f00:1 0:0:0:0:0:FFFF:a9fe:a9fe ::127.0.0.1 ::7f00:1 ::ffff:0:7f00:1
      64:ff9b::7f00:1 64:ff9b::10.0.0.1 64:ff9b:1::808:808 2002:7f00:1:: 2002:a9fe:a9fe::1
      example.com 1.2.3.4.5 256.1.1.1`),
  )("refuses %s", (address) => expect(isPublicAddress(address)).toBe(false));

  it.each(
    words("8.8.8.8 172.32.0.1 100.128.0.1 2606:4700::1111 ::ffff:8.8.8.8 64:ff9b::808:808 2002:808:808::1"),
  )("accepts %s", (address) => expect(isPublicAddress(address)).toBe(true));
});

describe("allow_private", () => {
  it.each([
    ["10.0.0.5:9000", "db", 9000, "10.0.0.5", true],
    ["10.0.0.5:9000", "db", 9001, "10.0.0.5", false],
    ["10.0.0.5:9000", "db", 9000, "10.0.0.6", false],
    ["10.0.0.5", "db", 1, "::ffff:10.0.0.5", true],
    ["10.0.0.5", "db", 1, "64:ff9b::10.0.0.5", false],
    ["10.0.0.0/8", "db", 1, "10.200.0.1", true],
    ["10.0.0.0/8", "db", 1, "fd00::1", false],
    ["::ffff:10.0.0.0/104", "db", 1, "10.200.0.1", true],
    ["fd00::/8", "db", 1, "fd12::1", true],
    ["[::1]:80", "::1", 80, "::1", true],
    ["::1", "::1", 80, "::1", true],
    ["DB.Internal:80", "db.internal.", 80, "10.0.0.5", true],
    ["db.internal", "evil.db.internal", 80, "10.0.0.5", false],
    ["bücher.internal", "xn--bcher-kva.internal", 80, "10.0.0.5", true],
  ])("%s for %s:%i at %s is %s", (entry, host, port, address, expected) => {
    expect(allowPrivateProblem(entry)).toBeUndefined();
    expect(compileAllowList([entry])(host, port, address)).toBe(expected);
  });

  it.each([
    ["http://db:80", "is a URL"],
    ["db:0", "no port"],
    ["db:", "no port"],
    ["db/path", "CIDR"],
    ["10.0.0.0/33", "prefix length"],
    ["010.0.0.1", "ambiguous"],
    ["*.internal", "neither"],
    ["db?x", "neither"],
    ["", "neither"],
  ])("refuses the entry %j", (entry, cause) => {
    expect(allowPrivateProblem(entry)).toContain(cause);
    expect(() => compileAllowList([entry])).toThrow(cause);
  });
});
