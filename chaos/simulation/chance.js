// Every random choice of an episode, the product's own included.
import crypto from "node:crypto";
import { syncBuiltinESMExports } from "node:module";
import { seeded } from "../trial.js";

export class Chance {
  constructor(seed) {
    this.next = seeded(seed);
  }

  happens(probability) {
    return this.next() < probability;
  }

  between(least, most) {
    return least + this.next() * (most - least);
  }

  oneOf(choices) {
    return choices[Math.floor(this.next() * choices.length)];
  }

  bytes(count) {
    const bytes = Buffer.alloc(count + 3);
    for (let offset = 0; offset < count; offset += 4) bytes.writeUInt32BE(this.next() * 2 ** 32, offset);
    return bytes.subarray(0, count);
  }

  uuid() {
    return this.bytes(15)
      .toString("hex")
      .replace(/(.{8})(.{4})(.{3})(.{3})(.{12})/, "$1-$2-4$3-8$4-$5");
  }
}

/** The product makes its ids from the time and from these sources. This holds for the whole calling thread. */
export function seedIds(chance, now) {
  Date.now = now;
  Math.random = chance.next;
  crypto.randomBytes = (count) => chance.bytes(count);
  crypto.randomUUID = () => chance.uuid();
  globalThis.crypto.randomUUID = crypto.randomUUID;
  syncBuiltinESMExports();
}
