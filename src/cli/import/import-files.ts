import type { Answers } from "../../api/answers.ts";
import { UserError } from "../../core/errors.ts";
import { callApi, type Remote } from "../remote.ts";
import { printable } from "../terminal.ts";
import { Input } from "./input.ts";
import { Occurrences } from "./occurrences.ts";
import { checkFormatOptions, type FormatOptions, openSource } from "./open-source.ts";
import { Outcome } from "./outcome.ts";
import { Progress } from "./progress.ts";
import { type RowsRequest, requestsOf } from "./requests.ts";
import type { Source } from "./source.ts";

const RESUME = "Run the same command again to finish: it adds nothing twice.";
const SIGNAL_EXIT_CODES = { SIGINT: 130, SIGTERM: 143 };

export interface ImportOptions extends Remote, FormatOptions {
  encoding: string;
  strict?: boolean;
}

interface Surveyed {
  input: Input;
  source: Source;
  occurrences: Occurrences;
  rows: number;
}

export async function importFiles(names: string[], options: ImportOptions): Promise<void> {
  checkFormatOptions(options);
  const outcome = new Outcome();
  for (const [signal, code] of Object.entries(SIGNAL_EXIT_CODES)) {
    process.once(signal, () => {
      Progress.clear();
      console.error(`Interrupted, with ${outcome.summary()} ${RESUME}`);
      process.exit(code);
    });
  }
  const inputs: Input[] = [];
  for (const name of names) inputs.push(await Input.open(name, options.encoding));
  const server = await callApi<Answers["ImportStart"]>(options, "/api/imports", { method: "POST" });

  const files = await survey(inputs, options, server).finally(Progress.clear);
  try {
    await send(files, options, server, outcome).finally(Progress.clear);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    throw new UserError(`${error.message}\nThe import stopped, with ${outcome.summary()} ${RESUME}`);
  }

  for (const { input, source } of files)
    for (const warning of source.warnings?.() ?? []) console.error(`${input.name}: ${printable(warning)}`);
  for (const line of outcome.rejections()) console.error(line);
  console.log(outcome.summary());
  if (outcome.counts.rejected === 0) return;
  if (outcome.accepted === 0) throw new UserError("Nothing was imported: every row was rejected.");
  if (options.strict) process.exitCode = 2;
}

/** Reads every file through, so that nothing is sent if one of them must be refused. */
async function survey(
  inputs: Input[],
  options: ImportOptions,
  server: Answers["ImportStart"],
): Promise<Surveyed[]> {
  const files: Surveyed[] = [];
  const progress = new Progress();
  let allRows = 0;
  for (const input of inputs) {
    const source = await openSource(input, options, server);
    const occurrences = new Occurrences();
    const rowsBefore = allRows;
    await source
      .survey((likenesses) => {
        for (const likeness of likenesses) occurrences.note(likeness);
        if (++allRows % 1000 === 0)
          progress.show("Checking", allRows, (files.length + input.shareRead) / inputs.length);
      })
      .catch((error) => {
        throw error instanceof UserError ? new UserError(printable(error.message)) : error;
      });
    occurrences.endNoting();
    files.push({ input, source, occurrences, rows: allRows - rowsBefore });
  }
  return files;
}

/**
 * Sends one request at a time, because the first copy of an event must arrive first. The next request is built while
 * the server works on this one.
 */
async function send(
  files: Surveyed[],
  remote: Remote,
  { id }: Answers["ImportStart"],
  outcome: Outcome,
): Promise<void> {
  const progress = new Progress();
  const allRows = files.reduce((total, { rows }) => total + rows, 0);
  let sentRows = 0;
  let sequence = 0;
  const post = async (
    { input, source }: Surveyed,
    body: Buffer,
    { lines, bad }: RowsRequest,
  ): Promise<void> => {
    const path = `/api/imports/${id}/rows?format=${source.format}&sequence=${sequence++}`;
    const answer = await callApi<Answers["ImportedRows"]>(remote, path, { method: "POST", body });
    const rejected = answer.rejected.map(({ row, reason }) => ({ line: lines[row] as number, reason }));
    outcome.add(input.name, answer, [...bad, ...rejected]);
    sentRows += lines.length + bad.length;
    progress.show("Importing", sentRows, sentRows / allRows);
  };

  let answered = Promise.resolve();
  for (const file of files) {
    for await (const request of requestsOf(file.source, file.occurrences)) {
      const body = Buffer.from(request.body);
      await answered;
      answered = post(file, body, request);
      // This only prevents an unhandled rejection. The failure is thrown where `answered` is awaited.
      answered.catch(() => {});
    }
  }
  await answered;
}
