import { useEffect, useState } from "react";

const DRAFT_ITEM = "backstitch draft";
const DISCARDED_ITEM = "backstitch discarded draft";

export interface Draft {
  text: string;
  /** It changes when the text is replaced by anything but typing, so that the editor starts again. */
  revision: number;
  /** What Reset threw away. It is kept until the next edit. */
  discarded: string | null;
  edit(text: string): void;
  replace(text: string): void;
  reset(): void;
}

/** The text that is being tried, which lasts as long as the tab. Until it is edited, it follows what is live. */
export function useDraft(live: string): Draft {
  const [edited, setEdited] = useState(() => sessionStorage.getItem(DRAFT_ITEM));
  const [discarded, setDiscarded] = useState(() => sessionStorage.getItem(DISCARDED_ITEM));
  const [revision, setRevision] = useState(0);
  const [followed, setFollowed] = useState(live);
  if (followed !== live) {
    setFollowed(live);
    if (edited === null) setRevision(revision + 1);
    if (edited === live) setEdited(null);
  }
  useEffect(() => keep(DRAFT_ITEM, edited), [edited]);
  useEffect(() => keep(DISCARDED_ITEM, discarded), [discarded]);

  const edit = (text: string): void => {
    setEdited(text === live ? null : text);
    setDiscarded(null);
  };
  const replace = (text: string): void => {
    edit(text);
    setRevision(revision + 1);
  };
  const reset = (): void => {
    replace(live);
    setDiscarded(edited);
  };
  return { text: edited ?? live, revision, discarded, edit, replace, reset };
}

function keep(item: string, text: string | null): void {
  if (text === null) sessionStorage.removeItem(item);
  else sessionStorage.setItem(item, text);
}
