export interface PageRequest {
  limit: number;
  /** The `next` of the page before. */
  cursor?: string | undefined;
}

export interface Page<Item> {
  items: Item[];
  next: string | undefined;
}
