import { Download } from "lucide-react";
import { type ReactNode, useEffect, useRef, useState } from "react";
import { ApiError, request } from "../../api/http.ts";
import { GuardedButton } from "../rights.tsx";
import { saveFile } from "../save-file.ts";
import { Failure } from "../states.tsx";

const CUT_OFF = "It was cut off before its end, so no file was saved.";

interface CsvDownloadProps {
  /** Without its extension. */
  fileName: string;
  /** The body of the export. A download that is under way keeps the one that it began with. */
  question: object;
  isDisabled?: boolean;
}

/** The file is saved only once it is whole, since a CSV that is cut off looks complete. */
export function CsvDownload({ fileName, question, isDisabled }: CsvDownloadProps): ReactNode {
  const [isWorking, setWorking] = useState(false);
  const [failure, setFailure] = useState<{ subject: string; message: string }>();
  const running = useRef<AbortController>(null);
  useEffect(() => () => running.current?.abort(), []);
  const subject = JSON.stringify(question);

  const download = async (): Promise<void> => {
    running.current = new AbortController();
    const { signal } = running.current;
    setWorking(true);
    setFailure(undefined);
    try {
      const file = await request<Blob>(
        "/export/query?format=csv",
        { method: "POST", body: question, signal },
        (response) => response.blob().catch(() => new ApiError(500, CUT_OFF)),
      );
      if (!signal.aborted) saveFile(`${fileName}.csv`, file);
    } catch (error) {
      if (!signal.aborted) setFailure({ subject, message: (error as Error).message });
    }
    setWorking(false);
  };
  return (
    <div className="tools download">
      <GuardedButton right={["export", "query"]} disabled={isDisabled || isWorking} onClick={download}>
        <Download aria-hidden /> {isWorking ? "Exporting…" : "Download CSV"}
      </GuardedButton>
      {isWorking && (
        <button type="button" className="button" onClick={() => running.current?.abort()}>
          Stop the export
        </button>
      )}
      {failure?.subject === subject && <Failure error={`The export failed. ${failure.message}`} />}
    </div>
  );
}
