import { UserError } from "../../core/errors.ts";
import type { TypedColumn } from "../../engine/engine.ts";
import { Progress } from "../import/progress.ts";
import { linesIn, openCall, type Remote } from "../remote.ts";
import { printable } from "../terminal.ts";

/** Waits for an answer about all profiles, and shows the server's progress meanwhile. */
export async function askEveryone<Answer>(
  remote: Remote,
  path: string,
  body: object,
): Promise<{ answer: Answer; columns: TypedColumn[] }> {
  const response = await openCall(remote, path, {
    method: "POST",
    body: JSON.stringify(body),
    accept: "text/event-stream",
  });
  const cutOff = (): UserError =>
    new UserError(
      "No answer came: the server stopped, its store failed, or the connection broke. Run it again.",
    );
  const progress = new Progress();
  let columns: TypedColumn[] = [];
  let event = "";
  try {
    for await (const lines of linesIn(response, cutOff)) {
      for (const line of lines) {
        if (line.startsWith("event: ")) event = line.slice("event: ".length);
        if (!line.startsWith("data: ")) continue;
        const data = JSON.parse(line.slice("data: ".length));
        if (event === "answer") return { answer: data, columns };
        if (event === "problem") throw new UserError(printable(data.detail));
        if (event === "columns") columns = data;
        if (event === "progress") progress.show("Reading profiles", data.profiles, data.share);
      }
    }
  } finally {
    Progress.clear();
  }
  throw cutOff();
}
