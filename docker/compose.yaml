# qboard as a shared service. It speaks plain HTTP on the host's loopback address only:
# TLS is the job of a proxy in front, such as the one in nginx.conf.
name: qboard

x-logging: &logging
  driver: json-file
  options: {max-size: 20m, max-file: "5"}

x-qboard: &qboard
  build: {context: .., dockerfile: docker/Dockerfile}
  env_file: .env
  environment:
    DATABASE_URL: postgres://qboard:${QBOARD_POSTGRES_PASSWORD:?set it in docker/.env}@postgres:5432/qboard?sslmode=disable
    REDIS_URL: redis://:${QBOARD_REDIS_PASSWORD:?set it in docker/.env}@redis:6379/0
  volumes: ["home:/var/lib/qboard"]
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: *logging
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-health: &health
  interval: 15s
  timeout: 10s
  retries: 3
  start_period: 60s

services:
  migrate:
    <<: *qboard
    command: [qboard, migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  web:
    <<: *qboard
    command: [qboard, web, --host, 0.0.0.0]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      <<: *health
      test: [CMD, qboard, health, web]

  worker:
    <<: *qboard
    command: [qboard, worker]
    deploy: {replicas: 2}
    healthcheck:
      <<: *health
      test: [CMD, qboard, health, worker]

  beat:
    <<: *qboard
    command: [qboard, beat]
    healthcheck:
      <<: *health
      test: [CMD, qboard, health, beat]

  postgres:
    image: postgres:17
    # Each thread of a web server or worker keeps a connection.
    command: [postgres, -c, max_connections=200]
    environment:
      POSTGRES_USER: qboard
      POSTGRES_DB: qboard
      POSTGRES_PASSWORD: ${QBOARD_POSTGRES_PASSWORD:?set it in docker/.env}
    volumes: ["database:/var/lib/postgresql/data"]
    shm_size: 256m
    logging: *logging
    restart: unless-stopped
    healthcheck:
      <<: *health
      # Over TCP, since the server that sets up a new volume listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, qboard]

  redis:
    image: redis:7
    # It holds only wake-ups and counters, which may be lost.
    command: [redis-server, --save, "", --requirepass, "${QBOARD_REDIS_PASSWORD:?set it in docker/.env}"]
    environment:
      REDISCLI_AUTH: ${QBOARD_REDIS_PASSWORD:?set it in docker/.env}
    logging: *logging
    restart: unless-stopped
    healthcheck:
      <<: *health
      test: [CMD, redis-cli, -e, ping]

networks:
  default:
    ipam:
      # Fixed, so that QBOARD_TRUSTED_PROXIES can name the gateway.
      config: [{subnet: 172.30.81.0/24, gateway: 172.30.81.1}]

volumes:
  database:
  home:
