import { type ReactNode, useState } from "react";
import { useConfig } from "../../api/queries.ts";
import { ColumnChooser, firstColumns, selectOf } from "../../parts/asking/columns.tsx";
import { CsvDownload } from "../../parts/asking/csv-download.tsx";
import { useKnown } from "../../parts/asking/known.ts";
import { Card } from "../../parts/page.tsx";

export function CsvCard({ audience, entity }: { audience: string; entity: string | undefined }): ReactNode {
  const known = useKnown(entity);
  const type = useConfig().entities.find(({ name }) => name === entity);
  const [columns, setColumns] = useState(() => firstColumns(type));
  return (
    <Card title="Export as CSV">
      <div className="card-body">
        <ColumnChooser
          known={known}
          columns={columns}
          onAdd={(column) => setColumns([...columns, column])}
          onRemove={(column) => setColumns(columns.filter((each) => each !== column))}
        />
        <p className="muted small">
          {entity
            ? `The file has each ${entity}'s key as its id, and these columns.`
            : "The file has the profile's id and these columns for every member, even one who has no email or has refused mail. To leave those out, use Explore."}
        </p>
        <CsvDownload fileName={audience} question={{ audience, select: selectOf(columns) }} />
      </div>
    </Card>
  );
}
