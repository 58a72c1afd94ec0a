import { once } from "node:events";
import { onTestFinished } from "vitest";
import { startCassandra } from "../../scripts/engines/cassandra.mjs";

/** A Cassandra node of the test's own. Give the same folder again to restart it. */
export async function startNode(folder: string, options: object) {
  const child = await startCassandra(folder, options);
  const exited = once(child, "exit");
  const kill = async () => {
    child.kill("SIGKILL");
    await exited;
  };
  onTestFinished(kill);
  return { child, kill };
}
