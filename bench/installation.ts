import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { parse } from "yaml";
import { type Build, buildIn, nodeArguments } from "./options.ts";
import { Database } from "./postgres/database.ts";
import { type Particulars, Subject } from "./subject.ts";

export const STORES = ["embedded", "cassandra", "bigtable"] as const;
export type StoreType = (typeof STORES)[number];

/** The ports of the engines that `npm run engines` starts. */
export const PORTS = { cassandra: 9042, bigtable: 8086, kafka: 9092 };

export interface Settings {
  attributes: Record<string, object>;
  audiences: Record<string, string>;
  actions?: Record<string, object>;
  syncs?: Record<string, object>;
  entities?: Record<string, object>;
}

export interface ServerOptions {
  build?: Build;
  role?: string;
  /** The configuration to start from, if it is not the standard one. */
  base?: Settings;
  /** Replaces sections of `base`. */
  settings?: object;
  storePort?: number;
}

export function standardSettings(): Settings {
  return parse(readFileSync("bench/backstitch.yaml", "utf8"));
}

/** The configuration for the loads of live-traffic.ts. */
export function liveSettings(): Settings {
  return parse(readFileSync("bench/live.yaml", "utf8"));
}

/** Adds definitions to a configuration, in place of any that have the same names. */
export function withDefinitions(
  base: Settings,
  { attributes, audiences, actions, syncs, entities }: Partial<Settings>,
): Settings {
  return {
    ...base,
    attributes: { ...base.attributes, ...attributes },
    audiences: { ...base.audiences, ...audiences },
    actions: { ...base.actions, ...actions },
    ...(syncs && { syncs }),
    ...(entities && { entities }),
  };
}

/** An empty store, and the servers on it. All are gone when the work ends. */
export class Installation {
  readonly name = `bench_${Date.now().toString(36)}`;
  readonly type: StoreType;
  /** It is not in the system's temporary folder, which may be in memory. */
  readonly folder = mkdtempSync("build/bench-data-");
  readonly #subjects: Subject[] = [];
  #database: Database | undefined;

  private constructor(type: StoreType) {
    this.type = type;
  }

  static async run<Result>(
    type: StoreType,
    work: (installation: Installation) => Promise<Result>,
  ): Promise<Result> {
    const installation = new Installation(type);
    try {
      return await work(installation);
    } catch (cause) {
      throw new Error(
        `The run failed. The logs:\n${installation.#subjects.map(({ log }) => log).join("\n")}`,
        { cause },
      );
    } finally {
      await Promise.all(installation.#subjects.map((subject) => subject.stop()));
      await installation.#database?.stop();
      await installation.#drop();
    }
  }

  startFloor(): Promise<Subject> {
    return this.#start(["build/bench/floor.js", join(this.folder, "log")]);
  }

  async startBaseline({ keepsLists = false } = {}): Promise<Subject> {
    this.#database = new Database(this.folder);
    await this.#database.started;
    return this.#start(
      ["build/bench/postgres/server.js", this.#database.folder, keepsLists ? "lists" : "store"],
      {
        keepsLists,
        helperPid: this.#database.process.pid,
      },
    );
  }

  startServer({
    build = buildIn("."),
    role,
    base = standardSettings(),
    settings,
    storePort,
  }: ServerOptions = {}): Promise<Subject> {
    const config = {
      ...base,
      ...settings,
      store: this.#store(storePort),
    };
    const file = this.#configFile(this.#subjects.length);
    writeFileSync(file, JSON.stringify(config));
    const options = [
      "--config",
      file,
      "--data",
      this.folder,
      "--port",
      "0",
      ...(role ? ["--role", role] : []),
    ];
    return this.#start([...nodeArguments(build), "serve", ...options], { config, keepsLists: true });
  }

  /** Edits a running server's configuration file, and has the server read it again. */
  async reload(server: Subject, edits: Partial<Settings>): Promise<void> {
    server.config = withDefinitions(server.config as Settings, edits);
    writeFileSync(this.#configFile(this.#subjects.indexOf(server)), JSON.stringify(server.config));
    await server.get("/api/reload", "POST");
  }

  #configFile(serverIndex: number): string {
    return join(this.folder, `${serverIndex}.yaml`);
  }

  async #start(args: string[], particulars?: Particulars): Promise<Subject> {
    const subject = new Subject(args, this.folder, particulars);
    this.#subjects.push(subject);
    await subject.started;
    return subject;
  }

  #store(port: number | undefined): object {
    const { type, name } = this;
    if (type === "embedded") return { type };
    const address = `127.0.0.1:${port ?? PORTS[type]}`;
    return type === "cassandra"
      ? { type, contact_points: [address], datacenter: "datacenter1", keyspace: name }
      : { type, project: "bench", instance: "bench", table: name, emulator: address };
  }

  async #drop(): Promise<void> {
    rmSync(this.folder, { recursive: true });
    if (this.type === "cassandra") {
      const { default: cassandra } = await import("cassandra-driver");
      const client = new cassandra.Client({ contactPoints: ["127.0.0.1"], localDataCenter: "datacenter1" });
      await client
        .execute(`DROP KEYSPACE IF EXISTS ${this.name}`, [], { readTimeout: 60_000 })
        .finally(() => client.shutdown());
    } else if (this.type === "bigtable") {
      const { tableAdmin, tableName } = await import(pathToFileURL("dist/stores/bigtable/clients.js").href);
      const settings = this.#store(undefined);
      const admin = tableAdmin(settings);
      await admin.deleteTable({ name: tableName(settings) }).catch(() => {});
      await admin.close();
    }
  }
}
