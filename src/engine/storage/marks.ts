import { NAME_BITS } from "../../core/name-bits.ts";

/** What the work log says of a key, as bits. The lowest are the `NameBits` of the events that it was given. */
export type Marks = number;

const flag = (index: number): Marks => 1 << (NAME_BITS + index);

export const Mark = {
  /** Its profile must be worked out again, whichever events it was given: its links may have changed. */
  LOOK: flag(0),
  IMPORTED: flag(1),
  /** A migration has changed what its stored events mean. */
  UPGRADED: flag(2),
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
