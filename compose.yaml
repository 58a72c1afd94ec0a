# Untested: this file has never been run.
# A trial of each role on one Cassandra node and one Kafka broker:
#   BACKSTITCH_SECRET_KEY=$(openssl rand -hex 32) docker compose up
# The collector is then on 127.0.0.1:8080, and the API on 127.0.0.1:8081.

x-server: &server
  build: .
  restart: unless-stopped
  environment:
    BACKSTITCH_SECRET_KEY: ${BACKSTITCH_SECRET_KEY:?set it to a long random text}
  configs:
    - { source: backstitch, target: /etc/backstitch.yaml }
  depends_on:
    cassandra: { condition: service_healthy }
    kafka: { condition: service_started }

services:
  collector:
    <<: *server
    command: serve --config /etc/backstitch.yaml --host 0.0.0.0 --role collector
    ports: ["127.0.0.1:8080:8080"]
  api:
    <<: *server
    command: serve --config /etc/backstitch.yaml --host 0.0.0.0 --role api
    ports: ["127.0.0.1:8081:8080"]
  worker:
    <<: *server
    command: serve --config /etc/backstitch.yaml --role worker
    deploy: { replicas: 2 }

  cassandra:
    image: cassandra:5.0
    environment: { MAX_HEAP_SIZE: 2G }
    # By default Cassandra acknowledges before it syncs, which Backstitch refuses.
    entrypoint: [bash, -c]
    command:
      - >-
        sed -i -e 's/^commitlog_sync:.*/commitlog_sync: batch/' -e '/^commitlog_sync_period/d'
        /etc/cassandra/cassandra.yaml && exec docker-entrypoint.sh cassandra -f
    volumes: ["cassandra:/var/lib/cassandra"]
    healthcheck: { test: [CMD, cqlsh, -e, DESCRIBE KEYSPACES], interval: 10s, retries: 30 }

  kafka:
    image: apache/kafka:4.1.2
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
  topics:
    image: apache/kafka:4.1.2
    depends_on: [kafka]
    entrypoint: [bash, -c]
    command:
      - >-
        for topic in events stitched; do /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092
        --create --if-not-exists --partitions 6 --topic $$topic; done

configs:
  backstitch:
    content: |
      store: { type: cassandra, contact_points: [cassandra], datacenter: datacenter1 }
      kafka:
        brokers: ["kafka:9092"]
        consume: [{ topic: events, format: segment }]
        publish: { events: stitched }
      attributes:
        spend: { event: Order Completed, aggregate: sum, of: properties.total }

volumes:
  cassandra:
