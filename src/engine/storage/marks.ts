import { NAME_BITS } from "../../core/name-bits.ts";

/** What the work log says of a key, as bits. The lowest are the `NameBits` of the events that it was given. */
export type Marks = number;

const flag = (index: number): Marks => 1 << (NAME_BITS + index);

export const Mark = {
  /** The key's profile must be recomputed whatever events it was given, because its links may have changed. */
  RECOMPUTE: flag(0),
  /** The key was given events that are history, not live. */
  IMPORTED: flag(1),
  /** A migration has changed what its stored events mean. */
  UPGRADED: flag(2),
  /** A timer for the key's profile has fired. */
  TIMER: flag(3),
  /** The key that sent the request believes that it and this key are in one profile. */
  CLAIMS: flag(4),
  /** The key that sent the request believes that it and this key are in different profiles. */
  DENIES: flag(5),
  /** A read has met a long tail. */
  LONG: flag(6),
  /** A read has met a rollup that cannot be trusted. */
  BROKEN: flag(7),
  /** An operator wants a delivery tried again. */
  RETRY: flag(8),
  /** Its rows have been purged. With `CLAIMS`, it was the profile's id. */
  ERASED: flag(9),
  /** It came with a backup, and any actions that it would fire were fired before the backup. */
  RESTORED: flag(10),
};
