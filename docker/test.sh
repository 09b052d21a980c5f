#!/usr/bin/env bash
# Starts one of the compose files afresh, and runs the integration tests on it: test.sh FILE READERS_PORT
set -euo pipefail
cd "$(dirname "$0")/.."

secret() { .venv/bin/python -c 'import secrets; print(secrets.token_hex(16))'; }
DUCKSHARE_ADMIN_PASSWORD=$(secret) CATALOG_PASSWORD=$(secret)
export DUCKSHARE_ADMIN_PASSWORD CATALOG_PASSWORD
compose=(docker compose --project-name duckshare-test --file "docker/$1")

trap '(($? == 0)) || "${compose[@]}" logs --tail 50; "${compose[@]}" down --volumes' EXIT
"${compose[@]}" up --build --detach --wait
DUCKSHARE_TEST_URL=postgresql://admin:$DUCKSHARE_ADMIN_PASSWORD@127.0.0.1:5433 \
    DUCKSHARE_TEST_READER_URL=postgresql://127.0.0.1:$2 .venv/bin/python -m pytest tests/operations/integration
