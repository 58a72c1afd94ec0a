import { expect, test } from "vitest";
import { COMPANIES, startCompanies } from "../support/companies.ts";

test("a CRM's file sets companies' traits, and makes no people", async () => {
  const { printed, run, write, json, ask } = await startCompanies(COMPANIES, []);
  write(
    "accounts.csv",
    "Group ID,Plan,mrr,email\n007,trial,120.5,info@acme.example\nbolt,paid,900,\n,paid,1,\nTotal,,1021.5,\n",
  );
  const { stdout, stderr } = await run("import", "accounts.csv", "--traits", "--id", "company=group_id");
  expect(stdout).toBe("2 stored, 0 repeated, 2 rejected.\n");
  expect(stderr).toContain("line 4: The row has no identifier: group_id is blank.");
  expect((await json("/entities/company/007")).traits).toEqual({
    plan: "trial",
    mrr: 120.5,
    email: "info@acme.example",
  });
  expect((await json("/entities/company/007/events")).events).toMatchObject([{ type: "group" }]);
  expect((await ask({})).count).toBe(0);
  expect(await printed("import", "accounts.csv", "--traits", "--id", "groupId=group_id")).toContain(
    "0 stored, 2 repeated",
  );
});

test("a list of people names their companies, and keeps their traits out of those", async () => {
  const { printed, write, json, profile } = await startCompanies(COMPANIES, []);
  write("people.csv", "user,account,name\nann,acme,Ann\n,acme,Nobody\n");
  const ids = ["--id", "user_id=user", "--id", "company=account"];
  expect(await printed("import", "people.csv", "--traits", ...ids)).toBe(
    "1 stored, 0 repeated, 1 rejected.\n",
  );
  expect(await profile("user_id:ann")).toMatchObject({
    traits: { name: "Ann" },
    entities: { company: "acme" },
  });
  expect((await json("/entities/company/acme")).traits).toEqual({});
});

test("events can name only a product, and a file that names nothing is refused", async () => {
  const entities = {
    ...COMPANIES.entities,
    shop: { key: 'properties.kind == "x" ? properties.other : properties.shop', traits_from: "Shop Updated" },
    shelf: { key: 'properties.aisle + "/" + properties.level' },
  };
  const { printed, run, write, json, profile } = await startCompanies({ entities }, []);
  write(
    "views.csv",
    "item,customer,date\nhat,,2024-01-01\nhat,ann,2024-01-02\n,bob,2024-01-03\n,,2024-01-04\n",
  );
  const views = ["import", "views.csv", "--event", "Viewed", "--time", "date"];
  expect(await printed(...views, "--id", "product=item", "--id", "user_id=customer")).toBe(
    "3 stored, 0 repeated, 1 rejected.\n",
  );
  expect((await json("/entities/product/hat")).attributes).toEqual({ views: 2 });
  expect((await profile("user_id:ann")).entities).toEqual({ product: "hat" });

  write("shops.csv", "code,city\ns1,Bonn\n");
  await printed("import", "shops.csv", "--traits", "--id", "shop=code");
  expect((await json("/entities/shop/s1")).traits).toEqual({ city: "Bonn", shop: "s1" });

  const list = ["import", "shops.csv", "--traits"];
  for (const [words, message] of [
    [list, "give --id an entity type"],
    [views, "give --id an entity type"],
    [[...list, "--id", "compnay=code"], 'or entity type "compnay". Did you mean "company"?'],
    [[...list, "--id", "product=code"], "traits_from"],
    [[...list, "--id", "shop=code", "--id", "company=city"], "one entity"],
    [[...views, "--id", "shelf=item"], "no one column gives that"],
  ] as const)
    expect(await run(...words)).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
});
