// A scan is a request that reads every profile, and reports its progress in server-sent events.
import { ApiError, request } from "./http.ts";

export interface Progress {
  profiles: number;
  /** From 0 to 1, or null if the store cannot tell. */
  share: number | null;
}

export function scan<Answer>(
  path: string,
  body: object,
  signal: AbortSignal,
  onProgress: (progress: Progress) => void,
): Promise<Answer> {
  return request<Answer>(
    path,
    { method: "POST", body, signal, accept: "text/event-stream" },
    async (response) => {
      for await (const { name, data } of eventsOf(response)) {
        if (name === "progress") onProgress(JSON.parse(data));
        if (name === "answer") return JSON.parse(data);
        if (name === "problem") return new ApiError(400, JSON.parse(data).detail);
      }
      return new ApiError(500, "The answer was cut off.");
    },
  );
}

async function* eventsOf({ body }: Response): AsyncGenerator<{ name: string; data: string }> {
  if (!body) return;
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const events = (rest + read.value).split("\n\n");
    rest = events.pop() ?? "";
    for (const event of events) {
      const [, name, data] = /^event: (\w+)\ndata: (.*)$/s.exec(event) ?? [];
      if (name && data) yield { name, data };
    }
  }
}
