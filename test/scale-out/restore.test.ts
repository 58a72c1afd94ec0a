import { expect, test } from "vitest";
import { command } from "../support/operator.ts";
import { startServer } from "../support/server.ts";
import { backUpShop } from "../support/shop-backup.ts";
import { newSharedStore } from "../support/test-store.ts";

test.each(["cassandra", "bigtable"])(
  "a backup taken under load from the embedded store restores into %s, once no other server runs there",
  async (type) => {
    const shop = await backUpShop();
    await shop.source.stop();
    const config = { ...shop.config, store: newSharedStore(type) };
    const target = await startServer({ config });
    const other = await startServer({ config });
    expect(await command(target, "restore", shop.file)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("Other servers run on this store"),
    });
    await other.stop("SIGKILL");

    expect(await command(target, "restore", shop.file)).toMatchObject({ code: 0, stderr: "" });
    // One that joins now must find the backup's namespace and erasures.
    await shop.expectRestoredIn(await startServer({ config }));
  },
);
