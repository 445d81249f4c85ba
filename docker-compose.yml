# Put two secrets of your own in .env, then run `docker compose up --wait`:
#   printf 'POSTGRES_PASSWORD=%s\nBREAKEVEN_BOOTSTRAP_KEY=%s\n' $(openssl rand -hex 24) $(openssl rand -hex 24) > .env
name: breakeven

services:
  breakeven:
    build: .
    environment:
      DATABASE_URL: postgresql://breakeven@postgres/breakeven
      # Apart from the URL, so that the password may hold any character.
      PGPASSWORD: &password ${POSTGRES_PASSWORD:?set it in .env, to a password of your own}
      BREAKEVEN_BOOTSTRAP_KEY: ${BREAKEVEN_BOOTSTRAP_KEY:?set it in .env, to a secret of at least 24 characters}
    ports:
      - ${BREAKEVEN_PUBLISH:-127.0.0.1:8000}:8000
    depends_on:
      postgres:
        condition: service_healthy
    # The image holds the health check, on /health/ready.
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 70s  # the service gives its requests 60
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: breakeven
      POSTGRES_DB: breakeven
      POSTGRES_PASSWORD: *password
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: the server that sets up a new volume listens on its socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=breakeven]
      interval: 2s
      timeout: 5s
      retries: 30
    restart: unless-stopped

volumes:
  postgres:
