# One node. It has no certificate, so its ports are open to this machine alone: see docs/operations.md.
name: duckshare

services:
  duckshare:
    build: { context: .., dockerfile: docker/Dockerfile }
    environment:
      DUCKSHARE_ADMIN_PASSWORD: ${DUCKSHARE_ADMIN_PASSWORD:?choose the first admin's password}
      DUCKSHARE_ALLOW_PLAINTEXT: "true"
    ports: ["127.0.0.1:5433:5433", "127.0.0.1:8433:8433"]
    volumes: ["data:/data"]
    restart: unless-stopped
    stop_grace_period: 80s # For a large checkpoint.
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  data:
