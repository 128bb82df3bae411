# One service on port 8000:           docker compose up
# Its key:                            docker compose exec boostd boostd key
# Replicas over PostgreSQL, on 8080:  docker compose --profile replicas up gateway
# Replicas need BOOSTD_API_KEY and POSTGRES_PASSWORD, in the environment or in a file named .env.

x-boostd: &boostd
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s  # Jobs get 20 s to finish.
  mem_limit: ${BOOSTD_MEMORY_LIMIT:-4g}  # For each container. The service takes it as its budget.
  read_only: true
  tmpfs: ["/tmp:size=64m"]  # It counts as memory.
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

# Passed on where they are set.
x-access: &access
  BOOSTD_API_KEY:
  BOOSTD_PREDICT_KEY:
  BOOSTD_PREDICT_KEY_MODELS:
  BOOSTD_CORS_ORIGINS:

services:
  boostd:
    <<: *boostd
    environment: *access
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["data:/data"]

  replica:
    <<: *boostd
    profiles: [replicas]
    deploy:
      replicas: 2
    environment:
      <<: *access
      BOOSTD_DATABASE_URL: postgresql://boostd@postgres/boostd
      PGPASSWORD: ${POSTGRES_PASSWORD:-}  # Outside the URL, where it would need escaping.
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:17
    profiles: [replicas]
    restart: unless-stopped
    environment:
      POSTGRES_USER: boostd
      POSTGRES_PASSWORD:
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, boostd]
      interval: 2s
      retries: 30

  gateway:
    image: nginx:1.28-alpine
    profiles: [replicas]
    restart: unless-stopped
    ports: ["127.0.0.1:8080:8080"]
    configs:
      - {source: gateway, target: /etc/nginx/conf.d/default.conf}
    depends_on:
      replica: {condition: service_healthy}

configs:
  gateway:
    content: |
      resolver 127.0.0.11 valid=5s;  # Docker's own DNS, which lists the replicas as they come and go.
      upstream replicas {
          zone replicas 64k;
          server replica:8000 resolve;
          keepalive 64;
      }
      server {
          listen 8080;
          access_log off;
          client_max_body_size 0;  # boostd has limits of its own.
          location / {
              proxy_pass http://replicas;
              proxy_http_version 1.1;
              proxy_set_header Connection "";
              proxy_set_header Host $$http_host;
              proxy_request_buffering off;  # Training data is not spooled to disk.
              proxy_buffering off;  # A job's events arrive as they happen.
              proxy_connect_timeout 2s;
              proxy_read_timeout 1d;  # A fit waits for its result.
          }
      }

volumes:
  data:
  postgres:
