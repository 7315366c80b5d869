import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { GITEA, startGitea } from "../support/gitea.js";
import { ASK_ABOVE_100, detach, FAILING, openShop, reaching, refund } from "../support/operator.js";
import { freePort } from "../support/postgres-server.js";
import { describeWith } from "../support/programs.js";
import { sekisho } from "../support/sekisho.js";
import { button, describeInBrowser, openConsole, shows } from "./browser.js";

const ONLY_FINANCE_ABOVE_500 = `@id("finance-above-500") forbid (principal, action == Action::"approve", resource == Tool::"refund")
  when { context.invocation.arguments.amount > 500 } unless { context.approver.roles.contains("finance") };`;

let gitea;
let person;
let shop;

describeWith(GITEA, "signing in through Gitea", () => {
  describeInBrowser("the console", () => {
    beforeAll(async () => {
      gitea = await startGitea();
      person = await gitea.addUser("ada");
      await person.call("POST", "/orgs", { username: "on-call" });
      const port = await freePort();
      const public_url = `http://127.0.0.1:${port}/`;
      const application = { name: "Sekisho", redirect_uris: [public_url], confidential_client: true };
      const { client_id, client_secret } = await gitea.call("POST", "/user/applications/oauth2", application);
      const roles = { "on-call": ["approver"] };
      shop = await openShop({
        settings: {
          api: { port, oidc: { issuer: gitea.url, client_id, client_secret, public_url, roles } },
          operators: {
            reader: { token: "token-of-reader", roles: ["viewer"] },
            clerk: { token: "token-of-clerk", roles: ["finance"] },
          },
        },
        files: { "policies/main.cedar": ASK_ABOVE_100 + ONLY_FINANCE_ABOVE_500 },
      });
    });

    test("returns to the link, and approves under a name that an export proves", async () => {
      const { server, project, payments } = shop;
      const { invocation_id: key } = await detach(server, refund(200), "parked");
      const options = { token: null, provider: gitea.url, mayLog: /Failed to load resource|slow init/ };
      const page = await openConsole(server, `runs/${key}`, options);
      await button(page, "Continue with 127.0.0.1").click();
      await page.locator("#user_name").fill(person.username);
      await page.locator("#password").fill(person.password);
      await page.keyboard.press("Enter");
      await button(page, "Authorize Application").click();
      await shows(page.getByRole("banner"), person.email);
      expect(page.url()).toBe(`${server.apiUrl}/#/runs/${key}`);

      await button(page, "Approve…").click();
      await shows(page.getByRole("dialog"), `recorded under the name ${person.email}`);
      expect([await page.getByLabel("Your name").count(), await button(page, "Cancel…").count()]).toEqual([
        0, 0,
      ]);
      await button(page, "Approve this call").click();
      const { audit } = await reaching(server, key, "completed");
      expect(payments.requests).toHaveLength(1);
      await page.reload();
      await shows(
        page.getByRole("region", { name: "Operator actions" }),
        `approve by ${person.email}`,
        "done",
      );

      const file = join(project.dir, "run.jsonl");
      await sekisho(["audit", "export", "--id", key, "--out", file, "--project", project.dir]);
      const exported = JSON.parse(readFileSync(file, "utf8").trimEnd().split("\n").at(-1));
      expect(exported.journal).toContain(`"approver":"${person.email}"`);
      expect(exported.actions).toMatchObject([{ action: "approve", by: person.email }]);
      expect((await sekisho(["audit", "verify", file, "--public-key", audit.public_key])).code).toBe(0);

      await detach(server, refund(900), "parked");
      await page.getByRole("link", { name: "Inbox" }).click();
      await button(page, "Approve…").click();
      await button(page, "Approve this call").click();
      await shows(
        page.getByRole("alert"),
        "You may not approve this call",
        "finance-above-500",
        "still waiting",
      );
      expect(payments.requests).toHaveLength(1);
      await page.keyboard.press("Escape");

      const cookies = async () =>
        (await page.context().cookies()).filter(({ name }) => name.startsWith("sekisho"));
      expect(await cookies()).toMatchObject([{ httpOnly: true, sameSite: "Strict" }]);
      const signedOut = page.waitForResponse("**/sign-out");
      await button(page, "Sign out").click();
      expect(await (await signedOut).json()).toEqual({ ended: true });
      await page.getByLabel("Operator token").waitFor();
      expect(await cookies()).toEqual([]);
    });

    test("offers a viewer nothing to do, and tells someone with no role so", async () => {
      const { server } = shop;
      await detach(server, FAILING, "failed");
      await detach(server, refund(300), "parked");
      const page = await openConsole(server, "inbox", { token: "token-of-reader" });
      const offers = () => page.locator("main").getByRole("button", { name: "…" }).allTextContents();
      await shows(page.getByRole("banner"), "reader");
      await shows(page.locator("main"), "Failed detached runs", "Deciding needs the role approver");
      expect(await offers()).toEqual([]);
      await page.getByRole("link", { name: "Agents" }).click();
      await shows(page.locator("main"), "hook:events");
      expect(await offers()).toEqual([]);
      const other = await openConsole(server, "inbox", { token: "token-of-clerk" });
      await shows(other.locator("body"), "You have no role here");
    });
  });
});
