// Runs contenders in turn for several rounds, so that a change in the machine's speed affects them all alike.
import { range } from "./format.ts";
import { percentile } from "./load.ts";
import { chosen, type Options } from "./options.ts";

/** Each contender's results, in the order of the rounds. */
export type Results<Result> = Map<string, Result[]>;

export async function inRounds<Contender extends { name: string }, Result>(
  options: Options,
  all: Contender[],
  run: (contender: Contender) => Promise<Result>,
  summarize: (result: Result) => string,
): Promise<Results<Result>> {
  const contenders = chosen(options, all);
  const results: Results<Result> = new Map(contenders.map(({ name }) => [name, []]));
  for (let round = 1; round <= options.rounds; round++) {
    for (const contender of contenders) {
      const result = await run(contender);
      results.get(contender.name)?.push(result);
      console.error(`    round ${round}, ${contender.name}: ${summarize(result)}`);
    }
  }
  return results;
}

export function median<Result>(runs: Result[], figure: (run: Result) => number): number {
  return percentile(runs.map(figure), 0.5);
}

/** One line for each of `others` that ran. Each ratio is taken within a round. */
export function ratioLines<Result>(
  results: Results<Result>,
  name: string,
  others: string[],
  what: string,
  figure: (run: Result) => number,
): string[] {
  return others.flatMap((other) => {
    const theirs = results.get(other);
    if (!theirs || other === name) return [];
    const ratios = (results.get(name) ?? []).map(
      (run, round) => figure(run) / figure(theirs[round] as Result),
    );
    return `${range(ratios, (ratio) => ratio.toFixed(2))} times the ${what} of ${other}`;
  });
}

export function printContender(name: string, lines: string[]): void {
  for (const [index, line] of lines.entries())
    console.log(`  ${(index === 0 ? name : "").padEnd(15)} ${line}`);
}
