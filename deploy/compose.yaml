# Kafka and Frazil, for trying things out. There is no authentication, so every port is on loopback.
# docker compose --file deploy/compose.yaml up
services:
  kafka:
    image: apache/kafka:4.1.0
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INNER://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://localhost:9092,INNER://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INNER:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INNER
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 5s
      retries: 20

  frazil:
    build: {context: .., dockerfile: deploy/Dockerfile}
    depends_on:
      kafka: {condition: service_healthy}
    ports: ["127.0.0.1:8181:8181", "127.0.0.1:5433:5433", "127.0.0.1:6380:6380", "127.0.0.1:8815:8815"]
    environment:
      FRAZIL_BROKERS: kafka:19092
      FRAZIL_INSECURE: "true"
      FRAZIL_SQL_LISTEN: 0.0.0.0:5433
      FRAZIL_REDIS_LISTEN: 0.0.0.0:6380
      FRAZIL_FLIGHT_LISTEN: 0.0.0.0:8815
    volumes: ["data:/data"]

volumes:
  data:
