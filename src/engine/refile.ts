import { BadEvent, UserError } from "../core/errors.ts";
import type { Event } from "../core/event.ts";
import { type Identifier, typeNameOf } from "../core/identity/identifier.ts";
import type { Mutation, PartitionRow } from "../core/store.ts";
import { identify } from "./admit.ts";
import type { Context } from "./context.ts";
import type { Filer } from "./filer.ts";
import { type Filing, filingsInTurn } from "./filing.ts";
import { linkRow, NAME_KEY, nameRow } from "./links.ts";
import { Queue } from "./queue.ts";
import { decodeRow, queuePages, queueRow } from "./queue-rows.ts";
import { seenRow } from "./rollup/repeats.ts";
import { discardRollup } from "./rollup/roll-up.ts";

// Both of these run before the server listens, and can run again after a crash.

/** Gives stored events their links to identifiers of new types. Refuses if any would need another anchor. */
export async function linkAddedTypes(context: Context, addedTypes: string[]): Promise<void> {
  const { store } = context;
  let hasLinks = false;
  // Nothing is written until all is known to fit, since the old configuration could not read the new links.
  for await (const rows of store.walk("events")) {
    hasLinks = rows.flatMap((row) => addedLinks(context, addedTypes, row)).length > 0 || hasLinks;
  }
  if (!hasLinks) return;
  for await (const rows of store.walk("events")) {
    await store.write(rows.flatMap((row) => addedLinks(context, addedTypes, row)));
  }
}

function addedLinks(context: Context, addedTypes: string[], row: PartitionRow): Mutation[] {
  const isAdded = (identifier: Identifier): boolean => addedTypes.includes(typeNameOf(identifier));
  return decodeRow(row.value).flatMap(({ event }) => {
    const [anchor, ...others] = identifiersOf(context, event);
    if (anchor === undefined) return [];
    if (isAdded(anchor) && context.keyOf(anchor) !== row.partition) {
      throw new UserError(
        `The store holds events whose strongest identifier would be of the new identity type ${typeNameOf(anchor)}, ` +
          "so they are filed in the wrong place for it. Remove that type, or use a new store.",
      );
    }
    const anchorKey = context.keyOf(anchor);
    return others.filter(isAdded).flatMap((other) => {
      const otherKey = context.keyOf(other);
      return [
        nameRow(otherKey, other),
        linkRow(anchorKey, other, row.key),
        linkRow(otherKey, anchor, row.key),
      ];
    });
  });
}

/** Moves the events anchored on a value that is now ignored to their next strongest identifier. */
export async function refileIgnored(context: Context, filer: Filer): Promise<void> {
  for await (const rows of context.store.walk("links")) {
    for (const { key, value } of rows) {
      if (key === NAME_KEY && !context.config.identity.counts(value)) await emptyQueue(context, filer, value);
    }
  }
}

async function emptyQueue(context: Context, filer: Filer, anchor: Identifier): Promise<void> {
  const { store, keyOf, stamps } = context;
  const anchorKey = keyOf(anchor);
  const queue = new Queue(store, anchorKey);
  const filingOf = filingsInTurn();
  await discardRollup(store, anchorKey);
  for await (const rows of queuePages(store, anchorKey, "", stamps.next())) {
    const filings = rows.flatMap(({ value }) =>
      decodeRow(value).map(({ event, position }): Filing => {
        const identifiers = identifiersOf(context, event);
        // An event with no other identifier stays, in no profile, so that a mistaken `ignore` loses nothing.
        return filingOf(
          { ...event, importedAt: context.clock() },
          identifiers.length > 0 ? identifiers : [anchor],
          position,
        );
      }),
    );
    const seen = rows.flatMap((row) => queue.entriesIn(row)).map((entry) => seenRow(anchorKey, entry));
    await filer.file(filings);
    for (const keys of [seen, rows.map(({ key }) => queueRow(anchorKey, key))]) {
      await store.write(keys.map((key) => ({ ...key, value: undefined })));
    }
  }
}

function identifiersOf({ config }: Context, event: Event): Identifier[] {
  try {
    return identify(event, config.identity);
  } catch (error) {
    if (!(error instanceof BadEvent)) throw error;
    throw new UserError(`The new identity types do not fit the stored event ${event.id}. ${error.message}`);
  }
}
