import { once } from "node:events";
import { onTestFinished } from "vitest";
import { startCassandra } from "../../scripts/engines/cassandra.mjs";

/** A Cassandra node of the test's own. Give the same folder again to restart it. */
export async function startNode(folder: string, { flags = [], ...options }) {
  // It lives too briefly to gain from Java's optimising compiler, which would compete with the test for the cores.
  const child = await startCassandra(folder, { ...options, flags: [...flags, "-XX:TieredStopAtLevel=1"] });
  const exited = once(child, "exit");
  const kill = async () => {
    child.kill("SIGKILL");
    await exited;
  };
  onTestFinished(kill);
  return { child, kill };
}
