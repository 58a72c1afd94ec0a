import { type ReactNode, useState } from "react";
import { ColumnChooser, EMAIL, selectOf } from "../../parts/asking/columns.tsx";
import { CsvDownload } from "../../parts/asking/csv-download.tsx";
import { useKnown } from "../../parts/asking/known.ts";
import { Card } from "../../parts/page.tsx";

export function CsvCard({ audience }: { audience: string }): ReactNode {
  const known = useKnown();
  const [columns, setColumns] = useState([EMAIL]);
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
          The file has the profile's id and these columns for every member, even one who has no email or has
          refused mail. To leave those out, use Explore.
        </p>
        <CsvDownload fileName={audience} question={{ audience, select: selectOf(columns) }} />
      </div>
    </Card>
  );
}
