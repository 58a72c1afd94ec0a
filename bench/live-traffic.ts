// Two loads that resemble a live site: every event is dated now, and the audiences of live.yaml read every event.
import { Random } from "./random.ts";
import {
  BATCH_EVENTS,
  chooseWitnesses,
  contextOf,
  LOGGED_IN_SHARE,
  type Population,
  PRODUCTS,
  type Visitor,
} from "./traffic.ts";

const ORDER_SHARE = 0.05;
const ONLINE = 500;
const EVENTS_PER_PERSON = 10;
const SHORTEST_VISIT = 3;
const LONGEST_VISIT = 10;
/** The share of visits that must be first visits for there to be one person for every 10 events. */
const FIRST_VISIT_SHARE = (SHORTEST_VISIT + LONGEST_VISIT) / 2 / EVENTS_PER_PERSON;
const COLD_PEOPLE = 200_000;
/** The thresholds of the audiences in live.yaml. */
const BIG_SPEND = 500;
const BROWSED_SKUS = 5;

interface Shopper extends Visitor {
  /** The first few different products that they viewed, which is all that the audiences need. */
  skus: number[];
}

/** The Segment messages of a shop where 5% of events are orders, and the rest are product views. */
export abstract class LiveTraffic implements Population {
  readonly visitors: Shopper[];
  protected readonly random = new Random();
  /** How often each product has been viewed. */
  readonly views: number[] = Array(PRODUCTS).fill(0);
  readonly #hotShare: number;
  #orders = 0;

  /** `hotShare` is the share of all events that go to the first product. */
  constructor(people: number, hotShare = 0) {
    this.#hotShare = hotShare;
    this.visitors = Array.from({ length: people }, (_, index) => ({
      anonymousId: this.random.uuid(),
      userId: this.random.fraction() < LOGGED_IN_SHARE ? `user-${index}` : undefined,
      events: 0,
      spend: 0,
      skus: [],
    }));
    chooseWitnesses(this.visitors);
  }

  abstract pickVisitor(): Shopper;

  protected abstract nextSender(): Shopper;

  *events(count: number): Generator<string> {
    for (let made = 0; made < count; made++) {
      const shopper = this.nextSender();
      const message = this.#event(shopper);
      shopper.kept?.push({ message, place: made % BATCH_EVENTS });
      yield message;
    }
  }

  audienceSizes(): Record<string, number> {
    const count = (isMember: (shopper: Shopper) => boolean): number => this.visitors.filter(isMember).length;
    return {
      recent_buyer: count(({ spend }) => spend > 0),
      big_spender: count(({ spend }) => spend >= BIG_SPEND),
      browser: count(({ skus, spend }) => skus.length >= BROWSED_SKUS && spend === 0),
    };
  }

  #event(shopper: Shopper): string {
    const { anonymousId, userId, skus } = shopper;
    const product =
      this.#hotShare > 0 && this.random.fraction() < this.#hotShare ? 0 : this.random.below(PRODUCTS);
    const [sku, price] = [`SKU-${product}`, 10 + (product % 390)];
    const isOrder = this.random.fraction() < ORDER_SHARE;
    shopper.events++;
    this.views[product] = Number(this.views[product]) + Number(!isOrder);
    if (isOrder) shopper.spend += price;
    else if (skus.length < BROWSED_SKUS && !skus.includes(product)) skus.push(product);
    return JSON.stringify({
      type: "track",
      event: isOrder ? "Order Completed" : "Product Viewed",
      properties: isOrder ? { order_id: `order-${this.#orders++}`, total: price } : { sku, price },
      messageId: this.random.uuid(),
      anonymousId,
      userId,
      timestamp: new Date().toISOString(),
      context: contextOf(shopper, `/products/${product}`),
    });
  }
}

/** 500 people are online at a time, and their events are interleaved. The earliest people return most often. */
export class Visits extends LiveTraffic {
  readonly #online: { shopper: Shopper; eventsLeft: number }[] = [];
  #arrived = 0;

  /** `events` is how many events will be made in all. */
  constructor(events: number, hotShare = 0) {
    super(Math.ceil(events / EVENTS_PER_PERSON), hotShare);
  }

  pickVisitor(): Shopper {
    return this.visitors[Math.floor(this.random.fraction() ** 2 * this.#arrived)] as Shopper;
  }

  protected nextSender(): Shopper {
    const seat = this.random.below(ONLINE);
    let visit = this.#online[seat];
    if (!visit?.eventsLeft) {
      const eventsLeft = SHORTEST_VISIT + this.random.below(LONGEST_VISIT - SHORTEST_VISIT + 1);
      visit = { shopper: this.#nextArrival(), eventsLeft };
      this.#online[seat] = visit;
    }
    visit.eventsLeft--;
    return visit.shopper;
  }

  #nextArrival(): Shopper {
    const isFirstVisit = this.#arrived < this.visitors.length && this.random.fraction() < FIRST_VISIT_SHARE;
    return isFirstVisit ? (this.visitors[this.#arrived++] as Shopper) : this.pickVisitor();
  }
}

/** Each event comes from a random one of 200,000 people, so a cache of recent profiles is of little help. */
export class Cold extends LiveTraffic {
  constructor() {
    super(COLD_PEOPLE);
  }

  pickVisitor(): Shopper {
    return this.visitors[this.random.below(this.visitors.length)] as Shopper;
  }

  protected nextSender(): Shopper {
    return this.pickVisitor();
  }
}
