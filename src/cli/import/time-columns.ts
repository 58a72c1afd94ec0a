import { DAY_MS } from "../../core/retention.ts";
import { isoTime } from "../../core/timestamp.ts";
import { indexOfName, looseName } from "./table.ts";
import { isPlaceholder } from "./written-cell.ts";
import { interpretationsOf, isWrittenZone } from "./written-time.ts";
import { Zone } from "./zone.ts";

/** What MySQL writes for no date. */
const ZERO_DATE = /^0000-00-00(?: 00:00:00(?:\.0+)?)?$/;
const CLOCK = /^\d\d?:\d\d/;
/** A spreadsheet gives a date this time of day when it saves it. */
const MIDNIGHT = /[T ](?:0?0:00(?::00(?:\.0+)?)?|12:00(?::00)? AM)$/i;
/** `20260315`, or a spreadsheet's day number. */
const DATE_NUMBER = /^(?:\d{8}|\d{5})$/;
const DAY_FRACTION = /^0[.,]\d+$/;
const COMPACT_CLOCK = /^(\d\d)(\d\d)(\d\d)?$/;
/** The column that PayPal puts after its date and time. */
const ZONE_COLUMN = /^(?:timezone|tz|zeitzone|fuseauhoraire|zonahoraria|fusoorario|fusohorário|tijdzone)$/;
const ZONE_IN_NAME = /(?<![a-z])(?:UTC|GMT)(?: ?[+-]\d\d?(?::?\d\d)?|(?![a-z]))|[a-z]+(?:\/[a-z_-]+)+/gi;

/** The columns that say when a row happened: none, one, or a date and a time of day. */
export class TimeColumns {
  /**
   * The indexes of the date and time columns. A column of zones is not among them, since it also becomes a property.
   */
  readonly indexes: number[];
  /** The columns' names, for use in a message. */
  readonly name: string;
  /** The zone that the header names, as in `Created (UTC)`. */
  readonly headerZone: Zone | undefined;
  readonly #zoneIndex: number | undefined;
  readonly #isZoneChosen: boolean;

  /** `isZoneChosen` says that the user named a zone, which replaces any zone in the file that cannot be read. */
  constructor(names: string[], wanted: string[], isZoneChosen: boolean) {
    this.#isZoneChosen = isZoneChosen;
    this.indexes = [...new Set(wanted.map((column) => indexOfName(names, column)))];
    const written = this.indexes.map((index) => names[index] as string);
    this.name = written.join(" with ");
    this.headerZone = written.map(zoneNamedIn).find(Boolean);
    // A zone column counts only beside separate date and time columns. Beside a single column it is as likely to be
    // the customer's own zone, as it is in Mailchimp's contacts.
    const zoneIndex = names.findIndex((name) => ZONE_COLUMN.test(looseName(name)));
    this.#zoneIndex = this.indexes.length === 2 && zoneIndex >= 0 ? zoneIndex : undefined;
  }

  /** The row's time as one text, which is empty if it has none. */
  textIn(cells: string[]): string {
    const [first = "", second = ""] = this.indexes.map((index) => withoutPlaceholder(cells[index]));
    if (this.indexes.length < 2) return first;
    const [date, clock] = CLOCK.test(first) ? [second, first] : [first, second];
    if (date === "") return clock;
    const zone = this.#zoneIndex === undefined ? "" : withoutPlaceholder(cells[this.#zoneIndex]);
    const time = `${spellDate(date)} ${spellClock(clock)}`;
    return zone === "" || (this.#isZoneChosen && !isWrittenZone(zone)) ? time : `${time} ${zone}`;
  }
}

function withoutPlaceholder(text = ""): string {
  return isPlaceholder(text) || ZERO_DATE.test(text) ? "" : text;
}

function spellDate(text: string): string {
  const day = DATE_NUMBER.test(text) ? interpretationsOf(text)["year-first"] : undefined;
  return day ? isoTime(day.time).slice(0, 10) : text.replace(MIDNIGHT, "");
}

function spellClock(text: string): string {
  if (text === "") return "00:00";
  if (!DAY_FRACTION.test(text))
    return text.replace(COMPACT_CLOCK, (_, hour, minute, second = "00") => `${hour}:${minute}:${second}`);
  const seconds = Math.round((Number(text.replace(",", ".")) * DAY_MS) / 1000);
  return isoTime(Math.min(seconds * 1000, DAY_MS - 1000)).slice(11, 19);
}

function zoneNamedIn(name: string): Zone | undefined {
  const words = name.replace(/(?<=[a-z])(?=Utc|UTC|Gmt|GMT)/, " ");
  return (words.match(ZONE_IN_NAME) ?? []).map(Zone.named).find(Boolean);
}
