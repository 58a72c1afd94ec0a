import type { ReactNode } from "react";
import { Empty } from "../../parts/states.tsx";

export function NoEntity(): ReactNode {
  return (
    <Empty title="There is no such entity">
      It may have been erased, its events may have expired, or its type may have left the configuration.
    </Empty>
  );
}

export function Building({ type }: { type: string }): ReactNode {
  return (
    <Empty title={`The type ${type} is being built`}>
      It is new, or its key has changed, so the server is reading all history for it. This view fills in when
      that ends.
    </Empty>
  );
}
