import type { Answers } from "../../api/answers.ts";
import { partOf, SECTIONS, SURROUNDINGS } from "../../core/config/drafts.ts";
import type { Proposed } from "../../core/config/proposal.ts";
import { readYaml } from "../../core/config/yaml.ts";
import type { Json, JsonObject } from "../../core/json.ts";
import { readText } from "../config-file.ts";
import type { Remote } from "../remote.ts";
import { count, printable } from "../terminal.ts";
import { askEveryone } from "./ask.ts";
import { tableOf } from "./table.ts";

/** It stands in for the value of every environment variable. */
const VARIABLE = "(the value of a variable)";

/** Prints what a valid configuration file would change on a server. */
export async function compareWithServer(file: string, remote: Remote): Promise<void> {
  const proposed = proposedBy(file);
  // These come first, since they explain a refusal if the server lacks such a definition.
  for (const path of proposed.keep ?? [])
    console.error(
      `Warning: ${printable(path)} uses an environment variable, so it was not sent. The counts take it as the server has it.`,
    );
  const { answer } = await askEveryone<Answers["Comparison"]>(remote, "/api/compare", proposed);
  const edits = Object.entries(answer.edits).flatMap(([section, changes]) =>
    Object.entries(changes)
      .filter(([, names]) => names.length > 0)
      .map(([change, names]) => printable(`  ${section} ${change}: ${names.join(", ")}`)),
  );
  console.log(
    `\nAgainst ${remote.url}, with ${count(answer.profiles)} ${answer.profiles === 1 ? "profile" : "profiles"}:`,
  );
  console.log(edits.join("\n") || "  No attribute or audience is added, edited or removed.");
  const rows = answer.audiences.map((each) => [
    each.name,
    each.membersNow,
    each.entering,
    each.leaving,
    each.members,
  ]);
  if (rows.length > 0) console.log(`\n${tableOf(["audience", "now", "enter", "leave", "after"], rows)}`);
  const reasons = answer.uncounted.map(({ name, entity }) =>
    printable(`${name} cannot be counted until the server has built the entity type ${entity} from history.`),
  );
  if (reasons.length > 0) console.log(`\n${reasons.join("\n")}`);
}

/** Only the parts that define attributes and audiences. The file is read without the environment, so they hold no secret. */
function proposedBy(file: string): Proposed {
  const plain = readYaml(readText(file), file, new Proxy({}, { get: () => VARIABLE }), (read) => read);
  const keep: string[] = [];
  const sendable = (part: Json, prefix = ""): JsonObject => {
    const entries = Object.entries(part ?? {});
    const usesVariable = ([, value]: [string, unknown]): boolean => JSON.stringify(value).includes(VARIABLE);
    keep.push(...entries.filter(usesVariable).map(([name]) => prefix + name));
    return Object.fromEntries(entries.filter((entry) => !usesVariable(entry)));
  };
  const sections = Object.entries(partOf({ plain }, SECTIONS)).map(([name, part]) => [
    name,
    sendable(part, `${name}.`),
  ]);
  const { entities = {}, ...others } = partOf({ plain }, SURROUNDINGS);
  const settings = { ...sendable(others), entities: sendable(entities, "entities.") };
  return { definitions: JSON.stringify(Object.fromEntries(sections)), settings, keep };
}
