import { Pause, Play } from "lucide-react";
import type { ReactNode } from "react";

export function PauseButton({
  isPaused,
  onChange,
}: {
  isPaused: boolean;
  onChange(isPaused: boolean): void;
}): ReactNode {
  return (
    <button type="button" className="button" onClick={() => onChange(!isPaused)}>
      {isPaused ? <Play aria-hidden /> : <Pause aria-hidden />}
      {isPaused ? "Resume" : "Pause"}
    </button>
  );
}
