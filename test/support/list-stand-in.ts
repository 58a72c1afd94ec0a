/** Another system's list of addresses. A request is taken whole or not at all. */
export class ListStandIn {
  readonly held = new Set<string>();
  /** Each request that was taken, such as `+a,b` or `-a`. */
  readonly taken: string[] = [];
  requests = 0;
  /** The status of a request's failure, if it fails. */
  fails: (emails: string[]) => number | undefined = () => undefined;

  answer = ({ url }, { records }) => {
    const emails = records.map(({ email }) => email);
    const status = this.fails(emails);
    this.requests++;
    if (status) return { error: `The endpoint answered ${status}.`, status };
    const isAdded = url.pathname.endsWith("/add");
    for (const email of emails) isAdded ? this.held.add(email) : this.held.delete(email);
    this.taken.push((isAdded ? "+" : "-") + emails.toSorted());
  };

  get list() {
    return [...this.held].sort();
  }
}

export function syncOf(audience: string, more = {}) {
  return {
    audience,
    record: { email: { value: "traits.email" } },
    add: { url: "http://127.0.0.1/add" },
    remove: { url: "http://127.0.0.1/remove" },
    ...more,
  };
}
