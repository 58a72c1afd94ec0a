import { Random } from "./random.ts";

export const BATCH_EVENTS = 100;
/** The standard traffic is dated over this many days. */
export const STANDARD_DAYS = 60;
export const PRODUCTS = 5000;

const EVENTS_PER_VISITOR = 15;
/** About this many visitors' messages are kept, for the reference. */
const WITNESSES = 100;
const DAY_MS = 86_400_000;
const USUAL_BYTES = 500;
export const LOGGED_IN_SHARE = 0.4;
export const CATEGORIES = ["tea", "teaware", "sweets", "books", "gifts", "coffee", "incense", "linen"];
const USER_AGENTS = [
  "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0 Safari/537.36",
  "Mozilla/5.0 (iPhone; CPU iPhone OS 18_6 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Mobile/15E148",
  "Mozilla/5.0 (Linux; Android 15; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0 Mobile Safari/537.36",
];

/** One person, and what their profile must say. */
export interface Visitor {
  anonymousId: string;
  userId: string | undefined;
  events: number;
  spend: number;
  /**
   * Set for a witness, a visitor who is compared with the reference: its messages, each with its position in a batch.
   */
  kept?: { message: string; place: number }[];
}

/** The people behind a load, against whom a server's answers are checked. */
export interface Population {
  readonly visitors: Visitor[];
  /** Picks a random visitor, favouring the same ones as the traffic does. */
  pickVisitor(): Visitor;
  /** How many members each audience must have, if the traffic can tell. */
  audienceSizes?(): Record<string, number>;
}

interface Content {
  type: string;
  event?: string;
  properties?: object;
  traits?: object;
}

interface TrafficOptions {
  /** Text is added to each event's properties to make it about this large. */
  eventBytes?: number;
  /** One logged-in visitor sends this share of the events. */
  botShare?: number;
}

/** A made-up shop's traffic, as Segment messages of about 500 bytes. The same on every run, but for its dates. */
export class Traffic implements Population {
  readonly visitors: Visitor[];
  readonly #botShare: number;
  readonly #textLength: number;
  /** Made-up words, some common and most rare, so that it compresses no better than real text. */
  readonly #prose: string;
  readonly #random = new Random();
  #bursts = 0;
  #orders = 0;

  static ofEvents(events: number, options?: TrafficOptions): Traffic {
    return new Traffic(Math.ceil(events / EVENTS_PER_VISITOR), options);
  }

  constructor(visitors: number, { eventBytes = 0, botShare = 0 }: TrafficOptions = {}) {
    this.visitors = Array.from({ length: visitors }, (_, index) =>
      this.newVisitor(this.#random.fraction() < LOGGED_IN_SHARE ? `user-${index}` : undefined),
    );
    chooseWitnesses(this.visitors);
    this.#botShare = botShare;
    if (botShare > 0) this.visitors[0] = this.newVisitor("bot");
    this.#textLength = Math.max(eventBytes - USUAL_BYTES, 0);
    const word = (): string => Math.floor(this.#random.fraction() ** 3 * 50_000 + 1300).toString(36);
    this.#prose = eventBytes > 0 ? Array.from({ length: 100 * eventBytes }, word).join(" ") : "";
  }

  newVisitor(userId: string | undefined): Visitor {
    return { anonymousId: this.#random.uuid(), userId, events: 0, spend: 0 };
  }

  /** Bursts of 1 to 9 events, dated over the last `days`. With no `only`, half go to regulars, who need rollups. */
  *events(count: number, days: number, only?: Visitor): Generator<string> {
    const end = Date.now();
    for (let made = 0; made < count; ) {
      const visitor = only ?? this.#nextVisitor();
      const burstEnd = Math.min(made + 1 + this.#random.below(9), count);
      const start = end - (1 - made / count) * days * DAY_MS - 10_000;
      for (let step = 0; made < burstEnd; made++, step++) {
        const message = this.#event(visitor, start + step * 1000);
        visitor.kept?.push({ message, place: made % BATCH_EVENTS });
        yield message;
      }
    }
  }

  pickVisitor(): Visitor {
    return this.visitors[Math.floor(this.#random.fraction() ** 3 * this.visitors.length)] as Visitor;
  }

  #nextVisitor(): Visitor {
    if (this.#botShare > 0 && this.#random.fraction() < this.#botShare) return this.visitors[0] as Visitor;
    const turn = this.#bursts++;
    return turn % 2 === 0
      ? (this.visitors[(turn / 2) % this.visitors.length] as Visitor)
      : this.pickVisitor();
  }

  /** Someone with an account browses twice as a stranger, then logs in. */
  #event(visitor: Visitor, time: number): string {
    const ordinal = visitor.events++;
    const { anonymousId } = visitor;
    const userId = ordinal >= 2 ? visitor.userId : undefined;
    const path = `/products/${this.#random.below(PRODUCTS)}`;
    const { type, event, properties, traits } = this.#content(visitor, userId && ordinal, path);
    const textStart = this.#textLength && this.#random.below(this.#prose.length - this.#textLength);
    return JSON.stringify({
      type,
      event,
      properties: this.#textLength
        ? { ...properties, text: this.#prose.slice(textStart, textStart + this.#textLength) }
        : properties,
      traits,
      messageId: this.#random.uuid(),
      anonymousId,
      userId,
      timestamp: new Date(time).toISOString(),
      context: contextOf(visitor, path),
    });
  }

  #content(visitor: Visitor, memberOrdinal: number | string | undefined, path: string): Content {
    const track = (event: string, properties: object): Content => ({ type: "track", event, properties });
    if (memberOrdinal === 2) {
      return {
        type: "identify",
        traits: { email: `${visitor.userId}@example.com`, member: this.#random.fraction() < 0.5 },
      };
    }
    if (memberOrdinal === 3) return track("Signed Up", { plan: "free" });
    if (memberOrdinal === 4) return track("Project Created", { template: this.#random.fraction() < 0.5 });

    const roll = this.#random.fraction();
    if (roll < 0.45) return { type: "page", properties: { path, url: `https://shop.example${path}` } };
    if (roll < 0.85) return track("Product Viewed", this.#product());
    if (roll < 0.92) return track("Product Added", this.#product());
    const products = [this.#product(), this.#product()];
    if (roll < 0.95) return track("Checkout Started", { products });
    const total = products.reduce((sum, { price }) => sum + price, 0);
    visitor.spend += total;
    return track("Order Completed", { order_id: `order-${this.#orders++}`, total, products });
  }

  #product(): { sku: string; category: string | undefined; price: number } {
    const number = this.#random.below(PRODUCTS);
    return {
      sku: `SKU-${number}`,
      category: CATEGORIES[number % CATEGORIES.length],
      price: 500 + number * 2,
    };
  }
}

export function chooseWitnesses(visitors: Visitor[]): void {
  // Witnesses are denser among the regulars, who come first. The very first have too many events for the reference.
  for (let witness = 4; witness < WITNESSES; witness++)
    (visitors[Math.floor(visitors.length * (witness / WITNESSES) ** 3)] as Visitor).kept = [];
}

export function contextOf({ anonymousId }: Visitor, path: string): object {
  return {
    library: { name: "analytics.js", version: "next-1.84.3" },
    page: { path },
    userAgent: USER_AGENTS[anonymousId.charCodeAt(0) % USER_AGENTS.length],
  };
}

/** One small event with this name from each of `count` users who send nothing else. */
export function* fromNewUsers(event: string, count: number): Generator<string> {
  for (let index = 0; index < count; index++)
    yield JSON.stringify({ type: "track", event, userId: `new-${index}` });
}
