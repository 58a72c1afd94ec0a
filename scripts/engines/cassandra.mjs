import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { mavenClassPath, startDaemon } from "./processes.mjs";

const EXPORTED = [
  ...[
    "java.base/jdk.internal.misc",
    "java.base/java.lang.ref",
    "jdk.unsupported/sun.misc",
    "java.sql/java.sql",
  ],
  ...["java.rmi/sun.rmi.registry", "java.rmi/sun.rmi.server"],
  ...["java.management.rmi/com.sun.jmx.remote.internal.rmi", "java.management/com.sun.jmx.remote.security"],
];
const OPENED = [
  ...["io", "nio", "util", "lang", "lang.module", "lang.reflect"].map((name) => `java.base/java.${name}`),
  ...["loader", "ref", "reflect", "math", "module", "util.jar"].map(
    (name) => `java.base/jdk.internal.${name}`,
  ),
  ...["java.base/sun.nio.ch", "jdk.management/com.sun.management.internal"],
];

const LOGGING = `<configuration>
  <appender name="out" class="ch.qos.logback.core.ConsoleAppender">
    <encoder><pattern>%date %level %logger{0} %msg%n</pattern></encoder>
  </appender>
  <logger name="org.apache.cassandra.service.CassandraDaemon" level="INFO"/>
  <root level="WARN"><appender-ref ref="out"/></root>
</configuration>`;

/** One node. Those of a cluster share a `seed`, and differ in `address`. `settings` go into cassandra.yaml. */
export function startCassandra(
  folder,
  { address = "127.0.0.1", seed = address, settings = {}, flags = [] } = {},
) {
  const lib = mavenClassPath("org.apache.cassandra:cassandra-all:5.0.9");
  const file = join(folder, "cassandra.yaml");
  const yaml = {
    cluster_name: `backstitch at ${seed}`,
    partitioner: "org.apache.cassandra.dht.Murmur3Partitioner",
    endpoint_snitch: "SimpleSnitch",
    commitlog_sync: "batch",
    paxos_variant: "v2",
    memtable: { configurations: { default: { class_name: "TrieMemtable" } } },
    memtable_allocation_type: "offheap_objects",
    num_tokens: 4,
    auto_bootstrap: false,
    auto_snapshot: false,
    listen_address: address,
    rpc_address: address,
    seed_provider: [
      {
        class_name: "org.apache.cassandra.locator.SimpleSeedProvider",
        parameters: [{ seeds: `${seed}:7000` }],
      },
    ],
    ...settings,
  };
  writeFileSync(file, JSON.stringify(yaml, null, 2));
  writeFileSync(join(folder, "logback.xml"), LOGGING);
  const command = [
    ...["java", "-Xms2g", "-Xmx2g", "-XX:+UseParallelGC", `-javaagent:${join(lib, "jamm-0.4.0.jar")}`],
    ...EXPORTED.map((name) => `--add-exports=${name}=ALL-UNNAMED`),
    ...OPENED.map((name) => `--add-opens=${name}=ALL-UNNAMED`),
    ...["-Djdk.attach.allowAttachSelf=true", "-Dlogback.configurationFile=logback.xml"],
    ...[
      "-Dcassandra-foreground=yes",
      `-Dcassandra.config=${pathToFileURL(file)}`,
      "-Dcassandra.storagedir=data",
    ],
    "-Dcassandra.skip_wait_for_gossip_to_settle=0",
    ...flags,
    ...["-cp", join(lib, "*"), "org.apache.cassandra.service.CassandraDaemon"],
  ];
  return startDaemon({ folder, command, ready: "Startup complete" });
}
