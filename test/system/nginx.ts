import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { type AddressInfo, connect, createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { codeBlocks, readPage } from "../docs/markdown.ts";
import { tempFolder } from "../support/server.ts";

/** A self-signed certificate for loopback, in the files `certificate.pem` and `key.pem` of a folder. */
export function newCertificate() {
  const folder = tempFolder();
  const [file, keyFile] = ["certificate.pem", "key.pem"].map((name) => join(folder, name));
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2";
  const names = "-subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1";
  execFileSync("openssl", [...`${request} ${names}`.split(" "), "-out", file, "-keyout", keyFile], {
    stdio: "pipe",
  });
  return { folder, file, tls: { cert: readFileSync(file), key: readFileSync(keyFile) } };
}

async function freePort() {
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const { port } = listener.address() as AddressInfo;
  await once(listener.close(), "close");
  return port;
}

/** Runs nginx with the manual's configuration, in which only ports and folders are changed. Resolves to its address. */
export async function startNginx(upstream: string, folder: string) {
  const port = await freePort();
  let { code } = codeBlocks(readPage("docs/operations.md")).find(({ language }) => language === "nginx");
  for (const [documented, here] of [
    ["127.0.0.1:8080", new URL(upstream).host],
    ["listen 443", `listen 127.0.0.1:${port}`],
    ["/etc/ssl/backstitch", folder],
    ["/var/log/nginx", folder],
  ]) {
    expect(code).toContain(documented);
    code = code.replaceAll(documented, here);
  }
  // Debian's own nginx.conf would put that file inside `http` in the same way.
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
    (name) => `${name}_temp_path ${folder}/${name};`,
  );
  const file = join(folder, "nginx.conf");
  writeFileSync(
    file,
    `daemon off; master_process off; pid ${folder}/nginx.pid; events {} http { ${temporary.join(" ")}\n${code} }`,
  );

  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  const nginx = spawn("nginx", ["-e", "stderr", "-c", file], { env, stdio: ["ignore", "ignore", "inherit"] });
  await once(nginx, "spawn");
  const exited = once(nginx, "close");
  onTestFinished(async () => {
    nginx.kill("SIGKILL");
    await exited;
  });
  const isListening = async () => {
    const socket = connect(port, "127.0.0.1");
    await once(socket, "connect").finally(() => socket.destroy());
    return true;
  };
  await expect.poll(isListening).toBe(true);
  return `https://127.0.0.1:${port}`;
}
