/** How each SDK sends a first event to the server at `url`. */
export function snippetsFor(url: string, writeKey: string, appId: string): Record<string, string> {
  const order = '"Order Completed", { total: 20 }';
  const message = '{ userId: "42", event: "Order Completed", properties: { total: 20 } }';
  return {
    curl: `curl -u ${writeKey}: ${url}/v1/track \\
  -d '{"userId": "42", "event": "Order Completed", "properties": {"total": 20}}'`,

    "Segment, browser": `import { AnalyticsBrowser } from "@segment/analytics-next";

const analytics = AnalyticsBrowser.load({ writeKey: "${writeKey}", cdnURL: "${url}" });
analytics.track(${order});`,

    "Segment, Node": `import { Analytics } from "@segment/analytics-node";

const analytics = new Analytics({ writeKey: "${writeKey}", host: "${url}" });
analytics.track(${message});
await analytics.closeAndFlush();`,

    "RudderStack, browser": `import { RudderAnalytics } from "@rudderstack/analytics-js/bundled";

const analytics = new RudderAnalytics();
analytics.load("${writeKey}", "${url}", { configUrl: "${url}" });
analytics.track(${order});`,

    "RudderStack, Node": `import Analytics from "@rudderstack/rudder-sdk-node";

const analytics = new Analytics("${writeKey}", { dataPlaneUrl: "${url}" });
analytics.track(${message});
await analytics.flush();`,

    "Snowplow, browser": `import { newTracker, trackPageView } from "@snowplow/browser-tracker";

newTracker("sp", "${url}", { appId: ${JSON.stringify(appId)} });
trackPageView();`,

    "Snowplow, Node": `import { buildStructEvent, newTracker } from "@snowplow/node-tracker";

const tracker = newTracker({ namespace: "sp", appId: ${JSON.stringify(appId)} }, { endpoint: "${url}", bufferSize: 1 });
tracker.setUserId("42");
tracker.track(buildStructEvent({ category: "shop", action: "Order Completed", value: 20 }));`,
  };
}
