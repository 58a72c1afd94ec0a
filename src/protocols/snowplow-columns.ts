/** The columns of an enriched event in TSV, which has no header. */
export const ENRICHED_COLUMNS = `
  app_id platform etl_tstamp collector_tstamp dvce_created_tstamp event event_id txn_id name_tracker
  v_tracker v_collector v_etl user_id user_ipaddress user_fingerprint domain_userid domain_sessionidx
  network_userid geo_country geo_region geo_city geo_zipcode geo_latitude geo_longitude geo_region_name
  ip_isp ip_organization ip_domain ip_netspeed page_url page_title page_referrer page_urlscheme page_urlhost
  page_urlport page_urlpath page_urlquery page_urlfragment refr_urlscheme refr_urlhost refr_urlport
  refr_urlpath refr_urlquery refr_urlfragment refr_medium refr_source refr_term mkt_medium mkt_source
  mkt_term mkt_content mkt_campaign contexts se_category se_action se_label se_property se_value
  unstruct_event tr_orderid tr_affiliation tr_total tr_tax tr_shipping tr_city tr_state tr_country
  ti_orderid ti_sku ti_name ti_category ti_price ti_quantity pp_xoffset_min pp_xoffset_max pp_yoffset_min
  pp_yoffset_max useragent br_name br_family br_version br_type br_renderengine br_lang br_features_pdf
  br_features_flash br_features_java br_features_director br_features_quicktime br_features_realplayer
  br_features_windowsmedia br_features_gears br_features_silverlight br_cookies br_colordepth br_viewwidth
  br_viewheight os_name os_family os_manufacturer os_timezone dvce_type dvce_ismobile dvce_screenwidth
  dvce_screenheight doc_charset doc_width doc_height tr_currency tr_total_base tr_tax_base tr_shipping_base
  ti_currency ti_price_base base_currency geo_timezone mkt_clickid mkt_network etl_tags dvce_sent_tstamp
  refr_domain_userid refr_device_tstamp derived_contexts domain_sessionid derived_tstamp event_vendor
  event_name event_format event_version event_fingerprint true_tstamp
`
  .trim()
  .split(/\s+/);

/** The tracker parameter that each column came from, where Backstitch reads it. */
export const PARAMETERS_BY_COLUMN = Object.entries({
  ...{ event_id: "eid", app_id: "aid", platform: "p", v_tracker: "tv" },
  ...{ dvce_created_tstamp: "dtm", dvce_sent_tstamp: "stm", true_tstamp: "ttm" },
  ...{ user_id: "uid", domain_userid: "duid", domain_sessionid: "sid" },
  ...{ useragent: "ua", br_lang: "lang", os_timezone: "tz" },
  ...{ page_url: "url", page_title: "page", page_referrer: "refr" },
  ...{
    pp_xoffset_min: "pp_mix",
    pp_xoffset_max: "pp_max",
    pp_yoffset_min: "pp_miy",
    pp_yoffset_max: "pp_may",
  },
  ...{ se_category: "se_ca", se_action: "se_ac", se_label: "se_la", se_property: "se_pr", se_value: "se_va" },
  ...{
    tr_orderid: "tr_id",
    tr_affiliation: "tr_af",
    tr_total: "tr_tt",
    tr_tax: "tr_tx",
    tr_shipping: "tr_sh",
  },
  ...{ tr_city: "tr_ci", tr_state: "tr_st", tr_country: "tr_co", tr_currency: "tr_cu" },
  ...{ ti_orderid: "ti_id", ti_sku: "ti_sk", ti_name: "ti_nm", ti_category: "ti_ca" },
  ...{ ti_price: "ti_pr", ti_quantity: "ti_qu", ti_currency: "ti_cu" },
});

/** The parameter `e`, by the column `event`. */
export const EVENT_CODES = new Map(
  Object.entries({
    ...{ page_view: "pv", page_ping: "pp", struct: "se", unstruct: "ue" },
    ...{ transaction: "tr", transaction_item: "ti" },
  }),
);

/**
 * A column's name does not show where the vendor ends. A vendor is a domain name backwards, so it is taken
 * to have two words, unless it is one of these.
 */
const LONG_VENDORS = [
  "com_snowplowanalytics_snowplow_(?:ecommerce|media(?!_player))",
  "com_snowplowanalytics_(?:snowplow|mobile)",
  "com_google_analytics(?:_enhanced_ecommerce|_ecommerce|_measurement_protocol)?",
  "com_google_(?:ga4(?:_enhanced_measurement)?|tag_manager_server_side|privacysandbox)",
  "com_(?:android_installreferrer_api|apple_swiftui|clearbit_enrichment|optimizely_optimizelyx)",
  "com_(?:amazon_aws_(?:cloudfront|ec2|lambda)|urbanairship_connect)",
  "(?:com_(?:iab|mparticle|optimizely|zendesk)|dev_amp)_snowplow",
  "io_snowplow_(?:ecomm|foundation)",
  // Domains such as acme.co.uk, acme.com.au and acme.github.io.
  "(?:[a-z]{2}_(?:co|com|org|net|ac|edu|gov|ne|or)|io_github)_[^_]+",
];
/** A vendor with dots in it is one that `withVendorMarked` has marked. */
const VENDOR = `[^_.]+\\.[^_]+|${LONG_VENDORS.join("|")}|[^_]+_[^_]+|[^_]+`;
const SCHEMA_COLUMN = new RegExp(`^(contexts|unstruct_event)_(${VENDOR})_(.+?)_\\d+(?:_\\d+_\\d+)?$`);

/** `product` in `contexts_com_acme_product_1`, or `…_1_0_0`. Undefined for a column of no one schema. */
export function schemaNameIn(column: string): string | undefined {
  return SCHEMA_COLUMN.exec(column)?.[3];
}

/**
 * Puts the dots back in a column's vendor, if that is one of `vendors` and is longer than `schemaNameIn` would
 * take it to be: `contexts_com.acme.shop_product_1`.
 */
export function withVendorMarked(column: string, vendors: Iterable<string>): string {
  const [, kind, assumed = ""] = SCHEMA_COLUMN.exec(column) ?? [];
  const [longest] = [...vendors]
    .map(snakeCase)
    .filter((vendor) => vendor.length > assumed.length && column.startsWith(`${kind}_${vendor}_`))
    .filter((vendor) => /[a-z]/.test(column.slice(`${kind}_${vendor}_`.length)))
    .sort((a, b) => b.length - a.length);
  return longest ? column.replace(`${kind}_${longest}`, `${kind}_${longest.replaceAll("_", ".")}`) : column;
}

/** As loaders spell a schema's vendor or name in a column's name. */
export function snakeCase(name: string): string {
  return name
    .replace(/([a-z\d])([A-Z])/g, "$1_$2")
    .replace(/\W/g, "_")
    .toLowerCase();
}
