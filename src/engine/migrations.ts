import type { Context } from "./context.ts";
import { NAME_KEY } from "./links.ts";
import { Mark } from "./work/marks.ts";
import type { WorkLog } from "./work/work-log.ts";

/** From format 1, which kept no memberships. Every identifier gets a look, which mails nobody. */
export async function trackHistory({ store }: Context, log: WorkLog): Promise<void> {
  for await (const rows of store.walk("links")) {
    const names = rows.filter(({ key }) => key === NAME_KEY);
    await log.post(names.map(({ partition }) => [partition, 0, Mark.LOOK | Mark.UNTRACKED]));
  }
}
