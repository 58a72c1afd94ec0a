import type { Lines } from "./download.ts";
import type { Content } from "./output.ts";

/** The list that each kind of line goes into. The server sends them in this order, after the profile. */
const LISTS = { statement: "consentStatements", event: "events", firing: "firings" };

/** Joins the lines of a person's export into one JSON document, without holding them all. */
export async function* personDocument(lines: Lines): Content {
  const unopened = Object.values(LISTS);
  let closing = "";
  const openThrough = (list: string): string => {
    let text = "";
    for (const name of unopened.splice(0, unopened.indexOf(list) + 1)) {
      text += `${closing},\n  "${name}": [`;
      closing = "\n  ]";
    }
    return text;
  };
  for await (const some of lines) {
    let text = "";
    for (const line of some) {
      const [kind, item] = Object.entries(JSON.parse(line))[0] as [keyof typeof LISTS | "profile", unknown];
      text += kind === "profile" ? '{\n  "profile": ' : `${openThrough(LISTS[kind]) || ","}\n    `;
      text += JSON.stringify(item);
    }
    yield text;
  }
  yield `${openThrough(LISTS.firing)}${closing}\n}\n`;
}
