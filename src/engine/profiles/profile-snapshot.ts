import type { Config } from "../../core/config/config.ts";
import type { Definitions, Figures } from "../../core/config/definitions.ts";
import { definitionsOf, type Entity, shortNameOf } from "../../core/entities/entity.ts";
import { type EntityName, isEntityId, unownedLogOf } from "../../core/entities/ids.ts";
import { typeNameOf, valueOfIdentifier } from "../../core/identity/identifier.ts";
import type { Measure } from "../../core/measure.ts";
import type { RecordMark } from "../../core/sync.ts";
import { isoTime } from "../../core/timestamp.ts";
import type { NamedPerson } from "../identity/identity-resolver.ts";
import type { Findings } from "./attribute-reader.ts";

export interface Profile extends Figures {
  id: string;
  identifiers: { type: string; value: string; shared: boolean }[];
  eventCount: number;
  firstSeen: string;
  lastSeen: string;
}

/** A person's profile, or an entity, at one moment. The background mostly needs only the audiences, so the rest is computed on demand. */
export class ProfileSnapshot {
  readonly person: NamedPerson;
  readonly subject: Findings["subject"];
  readonly now: number;
  readonly audiences: string[];
  readonly records: RecordMark[];
  /** Unless a new event arrives, the profile keeps its audiences and all its events until this time. */
  readonly changesAt: number;
  /** The measures that the audiences' conditions had to read. */
  readonly consulted: Measure[] = [];
  /** The entities whose audiences they had to read. */
  readonly consultedEntities: (EntityName & { audiences: string[] })[] = [];
  readonly definitions: Definitions;
  readonly firstSeen: number;
  readonly hasExpired: boolean;
  readonly #config: Config;
  readonly #findings: Findings;
  #profile: Profile | undefined;

  constructor(config: Config, person: NamedPerson, findings: Findings) {
    const { subject, firstSeen, hasExpired } = findings;
    this.definitions = definitionsOf(config, person.id);
    const { audiences, records, changesAt } = this.definitions.audiencesOf({
      entity: subject.entity,
      entityOf:
        subject.entityOf &&
        ((type, key) => {
          const figures = subject.entityOf?.(type, key);
          if (!this.consultedEntities.some((each) => each.type === type))
            this.consultedEntities.push({ type, key, audiences: figures?.audiences ?? [] });
          return figures;
        }),
      profileId: subject.profileId,
      now: subject.now,
      statements: subject.statements,
      resultOf: (measure) => {
        if (!this.consulted.includes(measure)) this.consulted.push(measure);
        return subject.resultOf(measure);
      },
    });
    this.#config = config;
    this.#findings = findings;
    this.person = person;
    this.subject = subject;
    this.now = subject.now;
    this.audiences = audiences;
    this.records = records;
    this.changesAt = Math.min(changesAt, config.retention.expiryOf(firstSeen));
    this.firstSeen = firstSeen;
    this.hasExpired = hasExpired;
  }

  get anchorKeys(): string[] {
    return this.#findings.anchorKeys;
  }

  get rolledUpKeys(): string[] {
    return this.#findings.rolledUpKeys;
  }

  get lastSeen(): number {
    return this.#findings.lastSeen;
  }

  get profile(): Profile {
    const { eventCount, firstSeen, lastSeen } = this.#findings;
    this.#profile ??= {
      id: this.person.id,
      identifiers: this.subject.entity ? [] : this.#identifiers(),
      ...this.definitions.figuresOf(this.subject),
      audiences: this.audiences,
      eventCount,
      firstSeen: eventCount > 0 ? isoTime(firstSeen) : "",
      lastSeen: eventCount > 0 ? isoTime(lastSeen) : "",
    };
    return this.#profile;
  }

  /** Undefined for a person. */
  get entity(): Entity | undefined {
    const facts = this.subject.entity?.();
    if (!facts) return undefined;
    const { type, key } = facts;
    const { traits, attributes, audiences, eventCount, firstSeen, lastSeen } = this.profile;
    return {
      type,
      key,
      traits,
      attributes,
      audiences: audiences.map(shortNameOf),
      eventCount,
      firstSeen: firstSeen || null,
      lastSeen: lastSeen || null,
    };
  }

  /** Erasing any of these keys removes what has been copied from this snapshot. */
  get sourceKeys(): string[] {
    const { id, keys } = this.person;
    return isEntityId(id) ? [id, unownedLogOf(id)] : keys;
  }

  #identifiers(): Profile["identifiers"] {
    const shared = new Set(this.person.shared);
    return [...new Set([...this.person.own, ...shared])]
      .sort(this.#config.identity.compare)
      .map((identifier) => ({
        type: typeNameOf(identifier),
        value: valueOfIdentifier(identifier),
        shared: shared.has(identifier),
      }));
  }
}
