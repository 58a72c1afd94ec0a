import { connect, type Socket } from "node:net";

export const SECRET_KEY = "benchmark";

const AUTHORIZATION = `Authorization: Bearer ${SECRET_KEY}\r\n`;

export function postRequest(path: string, body: string): Buffer {
  const headers = `Host: bench\r\n${path.startsWith("/api/") ? AUTHORIZATION : ""}Content-Type: application/json\r\nContent-Length: ${Buffer.byteLength(body)}`;
  return Buffer.from(`POST ${path} HTTP/1.1\r\n${headers}\r\n\r\n${body}`);
}

export function getRequest(path: string, method = "GET"): Buffer {
  return Buffer.from(`${method} ${path} HTTP/1.1\r\nHost: bench\r\n${AUTHORIZATION}\r\n`);
}

/** Sends prepared requests on a bare socket. Node's own client is slower than the floor it would measure. */
export class Connection {
  readonly #socket: Socket;
  #received = "";
  #waiter: { resolve(body: string): void; reject(error: Error): void } | undefined;

  constructor(port: number) {
    this.#socket = connect({ port, host: "127.0.0.1", noDelay: true }).setEncoding("latin1");
    this.#socket.on("data", (text: string) => this.#onData(text));
    this.#socket.on("error", (error) => this.#waiter?.reject(error));
    this.#socket.on("close", () => this.#waiter?.reject(new Error("The server closed the connection")));
  }

  /** Resolves to the body. Anything but a 200 fails the run. */
  send(request: Buffer): Promise<string> {
    return new Promise((resolve, reject) => {
      this.#waiter = { resolve, reject };
      this.#socket.write(request, (error) => error && reject(error));
    });
  }

  close(): void {
    this.#socket.destroy();
  }

  #onData(text: string): void {
    this.#received += text;
    const answer = this.#received;
    const bodyStart = answer.indexOf("\r\n\r\n") + 4;
    const length = Number(/content-length: (\d+)/i.exec(answer)?.[1]);
    if (bodyStart < 4 || answer.length < bodyStart + length) return;
    this.#received = "";
    if (answer.startsWith("HTTP/1.1 200")) this.#waiter?.resolve(answer.slice(bodyStart));
    else this.#waiter?.reject(new Error(answer));
  }
}
