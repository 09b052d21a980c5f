# A primary and two replicas behind HAProxy, with the catalog in PostgreSQL. Owners use port 5433, and readers 5434.
# It has no certificates, so its ports are open to this machine alone: see docs/operations.md.
name: duckshare-cluster

x-settings: &settings
  DUCKSHARE_CATALOG_URL: postgresql://duckshare@catalog/duckshare
  PGPASSWORD: ${CATALOG_PASSWORD:?choose a password for the catalog}
  DUCKSHARE_SNAPSHOT_URL: /snapshots
  DUCKSHARE_ALLOW_PLAINTEXT: "true"
  DUCKSHARE_TRUSTED_PROXIES: &proxy 10.254.33.2

x-node: &node
  build: { context: .., dockerfile: docker/Dockerfile }
  restart: unless-stopped
  stop_grace_period: 80s # For a large checkpoint.
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-replica: &replica
  <<: *node
  environment: { <<: *settings, DUCKSHARE_REPLICA: "true" }
  volumes: ["snapshots:/snapshots:ro"]
  depends_on: { primary: { condition: service_healthy } }

services:
  catalog:
    image: postgres:15
    environment:
      POSTGRES_USER: duckshare
      POSTGRES_PASSWORD: ${CATALOG_PASSWORD:?choose a password for the catalog}
    volumes: ["catalog:/var/lib/postgresql/data"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=duckshare]
      interval: 2s
      start_period: 30s

  primary:
    <<: *node
    environment:
      <<: *settings
      DUCKSHARE_ADMIN_PASSWORD: ${DUCKSHARE_ADMIN_PASSWORD:?choose the first admin's password}
      DUCKSHARE_PRIMARY_ADDRESS: localhost:5433
    ports: ["127.0.0.1:8433:8433"]
    volumes: ["data:/data", "snapshots:/snapshots"]
    depends_on: { catalog: { condition: service_healthy } }

  replica1: *replica
  replica2: *replica

  haproxy:
    image: haproxy:2.6
    ports: ["127.0.0.1:5433:5433", "127.0.0.1:5434:5434"]
    networks: { default: { ipv4_address: *proxy } }
    volumes: ["./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    restart: unless-stopped
    depends_on:
      replica1: { condition: service_healthy }
      replica2: { condition: service_healthy }

networks:
  default:
    ipam: { config: [{ subnet: 10.254.33.0/24, ip_range: 10.254.33.128/25, gateway: 10.254.33.1 }] }

volumes:
  catalog:
  data:
  snapshots:
