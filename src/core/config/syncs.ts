import type { Compiled, Names } from "../expression/compiled.ts";
import type { Json } from "../json.ts";
import { shortHash } from "../measure.ts";
import { markOf, type Sync, type SyncScope } from "../sync.ts";
import type { SyncSettings } from "./action-settings.ts";
import { ownerOf, type Surroundings } from "./actions.ts";
import type { Definitions } from "./definitions.ts";
import { checkOnlyAudiences } from "./entity-names.ts";
import { policyNamed } from "./policies.ts";
import { ConfigProblem } from "./problem.ts";
import { compileTemplate, hasExpression } from "./template.ts";
import { compileWebhook } from "./webhooks.ts";

export function compileSync(name: string, settings: SyncSettings, surroundings: Surroundings): Sync {
  const path = ["syncs", name];
  const { audience, batch, add } = settings;
  const type = ownerOf([...path, "audience"], audience, surroundings.definitions);
  const { definitions } = type ?? surroundings;
  if (type && settings.policy !== undefined)
    throw new ConfigProblem(
      [...path, "policy"],
      `a policy is about people, and this sync is of a ${type.name}.`,
    );
  const when = policyNamed([...path, "policy"], settings.policy, surroundings.policies)?.when;
  if (!hasExpression(settings.record))
    throw new ConfigProblem(
      [...path, "record"],
      "it would be the same for everyone. Give it an expression, such as { email: { value: traits.email } }.",
    );
  const record = definitions.derive((names) => compileTemplate([...path, "record"], settings.record, names));
  const entityReads = [...record.entityReads, ...(when?.entityReads ?? [])];
  checkOnlyAudiences(path, "a sync's record and policy", entityReads);
  const [adding, removing] = (["add", "remove"] as const).map((change) => {
    const webhook = compileWebhook([...path, change], settings[change], namesFor(batch));
    if (settings[change].method === "get" && !webhook.hasVariableUrl)
      throw new ConfigProblem(
        [...path, change, "url"],
        "a GET has no body, so its url must name the record.",
      );
    return webhook;
  }) as [Sync["add"], Sync["remove"]];
  return {
    name,
    key: shortHash(["sync", name]),
    audience,
    policy: settings.policy,
    meaning: shortHash([audience, settings.record, record.meaning, when?.meaning]),
    measures: [...record.measures, ...(when?.measures ?? [])],
    entityType: type?.name,
    entityReads,
    destination: shortHash([add.url, add.method, add.body]),
    batch,
    add: adding,
    remove: removing,
    recordOf(member) {
      const allowed = when?.evaluate(member);
      if (allowed?.value === false) return { value: null, changesAt: allowed.changesAt };
      const { value, changesAt } = record.evaluate(member);
      return {
        value: hasValue(value, settings.record) ? value : null,
        changesAt: Math.min(changesAt, allowed?.changesAt ?? changesAt),
      };
    },
  };
}

/** Definitions whose memberships also say which records a profile gives the syncs. */
export function withSyncs(definitions: Definitions, all: Sync[], entityType?: string): Definitions {
  if (all.length === 0) return definitions;
  const syncs = all.filter((sync) => sync.entityType === entityType);
  const entityReads = syncs.flatMap((sync) => sync.entityReads);
  return {
    ...definitions,
    entityTypes: definitions.entityTypes.map((type) => ({
      ...type,
      definitions: withSyncs(type.definitions, all, type.name),
    })),
    entityReads: [...definitions.entityReads, ...entityReads],
    followed: [...definitions.followed, ...entityReads.map(({ name }) => name)],
    watchesConsent:
      definitions.watchesConsent ||
      syncs.some(({ measures }) => measures.some((each) => each === definitions.consentMeasure)),
    audiencesOf(subject) {
      let { audiences, changesAt } = definitions.audiencesOf(subject);
      const records: string[] = [];
      for (const sync of syncs) {
        if (!audiences.includes(sync.audience)) continue;
        const record = sync.recordOf(subject);
        changesAt = Math.min(changesAt, record.changesAt);
        if (record.value !== null) records.push(markOf(sync.key, record.value));
      }
      return { audiences, records, changesAt };
    },
  };
}

/** Whether any of the template's expressions gave something. Its constant parts say nothing of the person. */
function hasValue(value: Json, template: Json): boolean {
  if (!hasExpression(template) || value === null) return false;
  const parts = Object.entries(template as object);
  if (parts.length === 1 && parts[0]?.[0] === "value") return !isAllNull(value);
  return parts.some(([key, part]) => hasValue((value as Record<string, Json>)[key] ?? null, part));
}

function isAllNull(value: Json): boolean {
  return value === null || (typeof value === "object" && Object.values(value).every(isAllNull));
}

function namesFor(batch: number): Names<SyncScope> {
  const named = new Map<string, Compiled<SyncScope>>([
    ["records", { type: "list", run: ({ records }) => records }],
  ]);
  if (batch === 1) named.set("record", { type: "any", run: ({ records }) => records[0] ?? null });
  return { all: [...named.keys()], get: (name) => named.get(name) };
}
