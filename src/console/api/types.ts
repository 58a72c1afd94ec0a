// Short names for the parts of the API's answers that the console uses. Only types are imported, so zod is not bundled.
import type { Answers } from "../../api/answers.ts";

export type { Json } from "../../api/answers.ts";
export type { Answers };

export type Activity = Answers["Activity"];
export type Config = Answers["Config"];
export type Entity = Answers["Entity"];
export type Event = Answers["Event"];
export type Explanation = Answers["Explanation"];
export type FiringRecord = Answers["FiringRecord"];
export type LatestEvents = Answers["LatestEvents"];
export type Profile = Answers["Profile"];
export type Results = Answers["Results"];
export type Status = Answers["Status"];
export type Sync = Answers["Sync"];

export type Action = Config["actions"][number];
export type EntityName = Pick<Entity, "type" | "key">;
export type EntityType = Config["entities"][number];
export type Kind = Config["identity"]["types"][number]["kind"];
export type Refusal = NonNullable<Status["refusals"]>[number];
export type Right = Config["key"]["rights"][number];
export type Verdict = Explanation["audiences"][number];

/** A link that counts, or an ignored one, which also has a rule and a reason. */
export type Link = Explanation["links"][number] & Partial<Explanation["ignored"][number]>;

export type Preview = Extract<Answers["Preview"], { sample: unknown }>;
export type DraftProblem = Extract<Answers["Preview"], { problem: unknown }>["problem"];
