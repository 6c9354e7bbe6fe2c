# Vicino on one host. docs/deployment.md says how to start it.
name: vicino

x-service: &service
  restart: unless-stopped
  init: true
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

x-environment: &environment
  VICINO_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in infra/.env}@redis:6379

x-vicino: &vicino
  <<: *service
  build:
    context: ..
    dockerfile: infra/Dockerfile
  cap_drop: [ALL]
  environment: *environment
  volumes: ["home:/data", "kernels:/cache"]
  depends_on:
    redis:
      condition: service_healthy

services:
  redis:
    <<: *service
    image: valkey/valkey:9.1
    command: [valkey-server, /etc/valkey/redis.conf, --requirepass, "${REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes: ["redis:/data", "./redis.conf:/etc/valkey/redis.conf:ro"]
    healthcheck:
      test: [CMD-SHELL, valkey-cli ping | grep -q PONG]
      interval: 5s
      # A large append-only file takes a while to load.
      start_period: 10m

  api:
    <<: *vicino
    # The request counts are kept under the host's name, so they go on in a new container.
    hostname: api
    command: [serve, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *environment
      VICINO_READ_KEYS: ${READ_KEY:?set it in infra/.env}
      VICINO_PROFILE_KEYS: ${PROFILE_KEY:-}
      VICINO_TOKEN_SECRETS: ${TOKEN_SECRET:-}
      VICINO_WRITE_KEYS: ${WRITE_KEY:?set it in infra/.env}
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 30s
      start_period: 2m

  worker:
    <<: *vicino
    command: [worker]
    stop_grace_period: 30s

  airflow:
    <<: *vicino
    command: [airflow, --all-interfaces, --airflow-port, "8080"]
    ports: ["127.0.0.1:8080:8080"]

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=15d
      - --web.listen-address=0.0.0.0:9090
    secrets: [read_key]
    volumes:
      - prometheus:/prometheus
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./alerts.yml:/etc/prometheus/alerts.yml:ro
    ports: ["127.0.0.1:9090:9090"]

secrets:
  read_key:
    environment: READ_KEY

volumes:
  home:
  kernels:
  prometheus:
  redis:
