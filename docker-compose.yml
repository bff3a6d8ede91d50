# Needs POSTGRES_PASSWORD and RAINFRONT_API_KEY, in the environment or in .env.
# See docs/operations/README.md.

x-environment: &environment
  RAINFRONT_CONFIG: /etc/rainfront/domains.toml
  RAINFRONT_REDIS_URL: redis://redis:6379/0
  RAINFRONT_DATABASE_URL: postgresql://rainfront@postgres:5432/rainfront
  RAINFRONT_LOG_FORMAT: json
  # Not in the URL, where characters such as @ / % would need escaping.
  PGPASSWORD: &password ${POSTGRES_PASSWORD:?choose a password for the database}

x-rainfront: &rainfront
  build:
    context: .
    target: cpu
  init: true
  restart: unless-stopped
  environment: *environment
  volumes:
    - ./deploy/domains.toml:/etc/rainfront/domains.toml:ro
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

# The image's health check asks the API; /readyz there reports on the workers.
x-no-api: &no-api
  <<: *rainfront
  healthcheck:
    disable: true

services:
  api:
    <<: *rainfront
    command: [serve]
    environment:
      <<: *environment
      RAINFRONT_API_KEY: &key ${RAINFRONT_API_KEY:?choose a key for the API}
      # Empty means the default. See docs/operations/access.md and docs/api/dashboard.md.
      RAINFRONT_PUBLIC_READ: ${RAINFRONT_PUBLIC_READ:-}
      RAINFRONT_CORS_ORIGINS: ${RAINFRONT_CORS_ORIGINS:-}
      RAINFRONT_RATE_LIMIT: ${RAINFRONT_RATE_LIMIT:-}
      RAINFRONT_MAX_BODY_MB: ${RAINFRONT_MAX_BODY_MB:-}
      RAINFRONT_MAX_QUEUE: ${RAINFRONT_MAX_QUEUE:-}
      RAINFRONT_BASE_MAP_URL: ${RAINFRONT_BASE_MAP_URL:-}
      RAINFRONT_BASE_MAP_CREDIT: ${RAINFRONT_BASE_MAP_CREDIT:-}
      FORWARDED_ALLOW_IPS: ${FORWARDED_ALLOW_IPS:-127.0.0.1}
    ports:
      - ${RAINFRONT_PUBLISH:-127.0.0.1:8000}:8000

  ingest:
    <<: *no-api
    command: [worker, ingest]

  inference:
    <<: *no-api
    command: [worker, inference]

  verify:
    <<: *no-api
    command: [worker, verify]

  inference-gpu:
    <<: *no-api
    profiles: [gpu]
    build:
      context: .
      target: gpu
    command: [worker, inference]
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]

  demo:
    <<: *no-api
    profiles: [demo]
    command: [demo, --url, "http://api:8000"]
    environment:
      RAINFRONT_API_KEY: *key
    volumes: []
    depends_on:
      api:
        condition: service_healthy

  migrate:
    <<: *no-api
    command: [migrate]
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  redis:
    image: redis:7-alpine
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    restart: unless-stopped
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 2s
      retries: 30

  postgres:
    image: postgres:15-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: rainfront
      POSTGRES_DB: rainfront
      POSTGRES_PASSWORD: *password
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: while the image sets the database up, it already answers on its Unix socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, rainfront]
      interval: 2s
      retries: 30

volumes:
  postgres:
  redis:
