import { quote } from "../../../core/errors.ts";
import type { Event } from "../../../core/event.ts";
import { isoTime } from "../../../core/timestamp.ts";
import { NEVER } from "../../../core/window.ts";
import { FiringRecords, type RecordParts, type ShownRecord } from "../../actions/firing-records.ts";
import { Conflict } from "../../identity/corrections.ts";
import { IdentityResolver, type NamedPerson } from "../../identity/identity-resolver.ts";
import type { Profile } from "../../profiles/profile-snapshot.ts";
import { Profiles } from "../../profiles/profiles.ts";
import { throttle } from "../../storage/throttled-store.ts";
import { EntityValues } from "./entity-values.ts";
import { longLogInOrder } from "./event-order.ts";
import { OtherPeople } from "./other-people.ts";
import type { ExportParts } from "./profiles.ts";

const PAGE_RECORDS = 500;

export type PersonParts = ExportParts & RecordParts;

/** One thing that is held about a person. They come in this order. */
export type PersonItem =
  | { profile: Profile | null }
  | { statement: { identifier: string; purpose: string; granted: boolean; source: string; time: string } }
  | { event: Event }
  | { firing: Partial<ShownRecord> & { withheld?: true } };

/** All that is held about one person, some at a time. Undefined if that is nothing. */
export async function exportPerson(
  direct: PersonParts,
  ref: string,
): Promise<AsyncGenerator<PersonItem[]> | undefined> {
  const parts = throttle(direct);
  parts.coordinator.checkReady();
  const resolver = new IdentityResolver(parts);
  const person = await resolver.find(ref);
  if (!person || !(person.consentSources?.length || (await resolver.isKnown(person.id)))) return undefined;
  if (await isSeveralPeople(parts, resolver, person, ref))
    throw new Conflict(
      `Several people share ${quote(ref)}, so its events may be anyone's. Name the person by an identifier of their own.`,
    );
  return itemsOf(parts, person);
}

/**
 * A crowd or a tangle matters if the caller named it, or if the profile is built around it. Someone who has an account is
 * not refused because one of their devices is in a tangle.
 */
async function isSeveralPeople(
  { config }: PersonParts,
  { links }: IdentityResolver,
  { id, keys, own, shared, tangled }: NamedPerson,
  ref: string,
): Promise<boolean> {
  if (own.some((identifier) => shared.includes(identifier))) return true;
  const named = config.identity.parse(ref) ?? own[keys.indexOf(ref.toLowerCase())];
  const deciding = own.filter((identifier, index) => identifier === named || keys[index] === id);
  if (deciding.some((identifier) => tangled.includes(identifier))) return true;
  return links.ask((_, graph) => deciding.some((identifier) => graph.isCrowd(identifier)));
}

async function* itemsOf(parts: PersonParts, person: NamedPerson): AsyncGenerator<PersonItem[]> {
  const { keys, own, consentSources = [] } = person;
  const profiles = new Profiles(parts, { request() {} });
  const asHeld = await profiles.observe(person, {});
  const others = new OtherPeople(parts, person);
  for await (const events of eventsOf(parts, keys)) {
    for (const event of events) await others.note(event);
    yield [];
  }
  // Any attribute may have been made from someone else's traits, and rollups have those in them too.
  const snapshot =
    others.traitsSince === NEVER
      ? asHeld
      : await profiles.observe(person, {
          amend: (event) => others.cleanEvent(event),
          rollupsBefore: () => "",
        });
  const ofEntities = new EntityValues(parts, person);
  yield [
    { profile: snapshot ? others.clean(ofEntities.clean(snapshot.profile), ["id", "eventCount"]) : null },
  ];

  // A statement for someone else's contact can count for this person, but it is that contact's.
  yield consentSources
    .filter(({ contactKey }) => contactKey === undefined)
    .flatMap(({ via, statements }) =>
      statements.map(({ purpose, isGranted, source, time }) => {
        const identifier = own[keys.indexOf(via)] as string;
        return { statement: { identifier, purpose, granted: isGranted, source, time: isoTime(time) } };
      }),
    );

  const keptFrom = parts.config.retention.keptFrom(parts.clock());
  // An event that arrived after the first pass may name someone too, so each is noted again.
  for await (const events of eventsOf(parts, keys)) {
    for (const event of events) await others.note(event);
    yield events.filter(({ time }) => time >= keptFrom).map((event) => ({ event: others.cleanEvent(event) }));
  }

  const records = new FiringRecords(parts);
  let cursor: string | undefined;
  do {
    const page = await records.of(keys, { limit: PAGE_RECORDS, cursor });
    const firings: PersonItem[] = [];
    for (const record of page.items) {
      const { keys: keysThen, profile, trigger, terms, payload, ...outcome } = record;
      const isOwn =
        keysThen.every((key) => keys.includes(key)) &&
        Date.parse(outcome.time) < others.traitsSince &&
        !(await ofEntities.mayNameOthers(record));
      firings.push({
        firing: isOwn
          ? { ...outcome, profile, ...others.clean({ trigger, terms, payload }) }
          : { ...outcome, withheld: true },
      });
    }
    yield firings;
    cursor = page.next;
  } while (cursor !== undefined);
}

async function* eventsOf(parts: PersonParts, keys: string[]): AsyncGenerator<Event[]> {
  for (const key of keys) yield* longLogInOrder(parts, key);
}
