// The demo shop, as one simulated device sees it. It knows no secret: it has only what any site would.
import "./device.css";
import { AnalyticsBrowser } from "@segment/analytics-next";
import { Amphora, Bean, Candy, Coffee, Leaf, ShoppingBasket, Sprout } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import { createRoot } from "react-dom/client";
import { Backstitch } from "../../client/client.ts";

const PRODUCTS = [
  { sku: "sencha", category: "tea", price: 1800, Icon: Leaf },
  { sku: "matcha", category: "tea", price: 3200, Icon: Sprout },
  { sku: "hojicha", category: "tea", price: 1200, Icon: Bean },
  { sku: "kyusu", category: "teaware", price: 8800, Icon: Amphora },
  { sku: "chawan", category: "teaware", price: 12400, Icon: Coffee },
  { sku: "yokan", category: "sweets", price: 900, Icon: Candy },
];

const parameters = new URLSearchParams(location.search);
const anonymousId = `${parameters.get("device")}-${parameters.get("run")}`;
const member = { userId: `ada-${parameters.get("run")}`, traits: { name: "Ada", member: true } };
const server = { url: new URL(".", location.href).href.slice(0, -1), writeKey: "shop" };

const MEMORY_ITEM = `backstitch shop ${anonymousId}`;
const memory: { isLoggedIn?: boolean; viewed?: string[]; coupon?: number } = JSON.parse(
  sessionStorage.getItem(MEMORY_ITEM) ?? "{}",
);

// Both devices are frames of one browser, so the SDK's own cookies and storage would mix them up.
const analytics = AnalyticsBrowser.load(
  { writeKey: server.writeKey, cdnURL: server.url },
  { disableClientPersistence: true },
);
analytics.setAnonymousId(anonymousId);
if (memory.isLoggedIn) analytics.identify(member.userId, member.traits);
analytics.page({ path: "/" });
const backstitch = new Backstitch(server);

interface PublicAttributes {
  recently_viewed?: string[];
  /** Everyone's views of the first product in that list. */
  product_views_1h?: number | null;
}

/**
 * Asks the server what this device has looked at. After a login, events belong to the account, and a browser may read
 * those only with a token from its site's back end, which this shop does not have.
 */
function usePublicAttributes(): [attributes: PublicAttributes, readAgain: () => void] {
  const [attributes, setAttributes] = useState<PublicAttributes>({});
  const [reads, setReads] = useState(0);
  useEffect(() => {
    let isLatest = true;
    backstitch.publicAttributes(anonymousId).then(
      (read) => isLatest && setAttributes(read as PublicAttributes),
      // A shop works on without these.
      () => {},
    );
    return () => {
      isLatest = false;
    };
  }, [reads]);
  return [attributes, () => setReads((count) => count + 1)];
}

function Shop(): ReactNode {
  const [isLoggedIn, setLoggedIn] = useState(memory.isLoggedIn ?? false);
  const [viewed, setViewed] = useState(memory.viewed ?? []);
  const [coupon, setCoupon] = useState(memory.coupon);
  const [note, setNote] = useState<string | null>("Choose something to look at.");
  const noNewOffer =
    coupon === undefined
      ? "No offer. It is for members who have seen three products, once a week."
      : "Your coupon still stands. There is one a week.";
  useEffect(() => {
    sessionStorage.setItem(MEMORY_ITEM, JSON.stringify({ isLoggedIn, viewed, coupon }));
  }, [isLoggedIn, viewed, coupon]);

  const [{ recently_viewed: recent = [], product_views_1h: views }, readRecent] = usePublicAttributes();

  const view = ({ sku, category, price }: (typeof PRODUCTS)[number]): void => {
    analytics.track("Product Viewed", { sku, category, price }).then(readRecent);
    setViewed([...viewed, sku]);
    setNote(`You are looking at the ${sku}.`);
  };
  const logIn = (): void => {
    analytics.identify(member.userId, member.traits);
    setLoggedIn(true);
    setNote("Welcome back, Ada.");
  };
  const openCart = async (): Promise<void> => {
    const ids = { anonymousId, userId: isLoggedIn ? member.userId : undefined };
    const decision = await backstitch
      .decide({ type: "page", ...ids, properties: { path: "/cart" } })
      .catch(() => undefined);
    const offer = decision?.actions.find(({ name }) => name === "offer_coupon");
    if (offer) setCoupon((offer.payload as { percent: number }).percent);
    if (!decision) setNote("The server cannot be reached.");
    else setNote(offer ? "Your cart, with a thank-you." : null);
  };

  return (
    <>
      <div className="bar">
        <strong>Tea shop</strong>
        <button type="button" disabled={isLoggedIn} onClick={logIn}>
          {isLoggedIn ? "Ada" : "Log in"}
        </button>
        <button type="button" onClick={openCart}>
          <ShoppingBasket aria-hidden /> Cart
        </button>
      </div>
      <div className="products">
        {PRODUCTS.map((product) => (
          <button
            key={product.sku}
            type="button"
            className={viewed.includes(product.sku) ? "viewed" : undefined}
            onClick={() => view(product)}
          >
            <product.Icon aria-hidden />
            <span className="name">{product.sku}</span> <span>¥{product.price.toLocaleString("en-US")}</span>
          </button>
        ))}
      </div>
      {recent.length > 0 && (
        <p className="recent">
          <strong>{isLoggedIn ? "Viewed here before you logged in" : "Recently viewed"}</strong>{" "}
          {recent.join(", ")}
        </p>
      )}
      {views ? (
        <p className="trend">
          The {recent[0]} was viewed {views === 1 ? "once" : `${views} times`} in the last hour.
        </p>
      ) : null}
      <div className="status" role="status">
        {coupon !== undefined && <p className="coupon">{coupon}% off, for you</p>}
        <p>{note ?? noNewOffer}</p>
      </div>
    </>
  );
}

createRoot(document.getElementById("root") as HTMLElement).render(<Shop />);
