import { describe } from "vitest";
import { openStore } from "../../src/store/open.ts";
import { onCleanup } from "../support/cleanup.js";
import { temporaryFolder } from "../support/project.js";
import { storeContract } from "./contract.js";

describe("the store on SQLite", () => {
  storeContract(async () => {
    const dir = temporaryFolder();
    const stores = await Promise.all([1, 2, 3].map(() => openStore(dir, undefined)));
    for (const store of stores) onCleanup(store.close);
    return stores;
  });
});
