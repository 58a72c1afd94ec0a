import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { makeCertificate, mavenClassPath, run, startDaemon } from "./processes.mjs";

const SECURITY = "org.apache.kafka.common.security";

/** Port 9094 takes TLS and SASL, as the user `backstitch` with the password `engines`. */
const SETTINGS = `process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:9093
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://127.0.0.1:9092,CONTROLLER://127.0.0.1:9093,SASL_SSL://127.0.0.1:9094
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL
log.dirs=data
offsets.topic.replication.factor=1
offsets.topic.num.partitions=4
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
ssl.keystore.location=server.p12
ssl.keystore.type=PKCS12
ssl.keystore.password=engines
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512
listener.name.sasl_ssl.plain.sasl.jaas.config=${SECURITY}.plain.PlainLoginModule required user_backstitch="engines";
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=${SECURITY}.scram.ScramLoginModule required;
`;

export function startKafka(folder) {
  const lib = mavenClassPath("org.apache.kafka:kafka_2.13:4.1.2", "org.slf4j:slf4j-simple:1.7.36");
  const classPath = ["-cp", join(lib, "*")];
  writeFileSync(join(folder, "kafka.properties"), SETTINGS);
  makeCertificate(folder, "127.0.0.1");
  const format = ["format", "-t", "bCH9TYrFWHg6Z8ohzVvmGg", "-c", "kafka.properties"];
  const user = ["--add-scram", "SCRAM-SHA-512=[name=backstitch,password=engines]"];
  run("java", [...classPath, "kafka.tools.StorageTool", ...format, ...user], { cwd: folder });
  const command = ["java", "-Xmx512m", "-XX:+UseSerialGC", ...classPath, "kafka.Kafka", "kafka.properties"];
  return startDaemon({ folder, command, ready: "Kafka Server started" });
}
