# Each target sets up .venv by itself. To choose the interpreter: make PYTHON=python3.12 test
# Further arguments go in ARGS: make demo ARGS="--port 5544"

PYTHON ?= python3
BIN := .venv/bin
# A folder of tests/clients that has a lock file gets an environment of its own.
PYTHON_CLIENTS := $(patsubst tests/clients/%/requirements.in,%,$(wildcard tests/clients/*/requirements.in))
NODE_CLIENTS := $(patsubst %/package-lock.json,%/node_modules,$(wildcard tests/clients/*/package-lock.json))
# Under PYTHONDONTWRITEBYTECODE, each server would compile the source again, and each worker the tests.
PYTEST := $(BIN)/python -m compileall -q catalog policy server && \
	PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest -n 2 --dist worksteal
PIP_INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
UV := $(BIN)/uv --quiet --system-certs
LOCK := $(UV) pip compile --universal --python-version 3.11 --no-annotate --custom-compile-command "make lock"

.PHONY: demo test test-slow test-clients test-install test-containers fuzz faults bench check lock vendor venv clients

demo: $(BIN)/duckshare
	@exec $(BIN)/duckshare demo $(ARGS)

# To try every generated input, as CI does: DUCKSHARE_TEST_THOROUGH=1 make test
test: $(BIN)/duckshare
	$(PYTEST) -m "not (system or slow or install or long)" $(ARGS)

test-slow: $(BIN)/duckshare
	$(PYTEST) -m slow $(ARGS)

# These need the system programs that .ci/run installs.
test-clients: $(BIN)/duckshare clients
	$(PYTEST) -m "system and not long" $(ARGS)

clients: $(NODE_CLIENTS) $(PYTHON_CLIENTS:%=.venv/%/installed)

# Installs a wheel, and the last commit by its git URL, each with the newest dependencies that fit.
test-install: $(BIN)/duckshare
	$(PYTEST) -m install $(ARGS)

# Needs a Docker engine, and the ports 5433, 5434 and 8433. Its volumes are its own, and are removed.
test-containers: $(BIN)/duckshare
	docker/test.sh compose.yaml 5433
	docker/test.sh compose.cluster.yaml 5434

fuzz: $(BIN)/duckshare
	$(PYTEST) -m long $(ARGS)

# The long forms of these tests. As root, it also fills a small tmpfs.
faults: $(BIN)/duckshare
	export DUCKSHARE_TEST_KILLS=1000 DUCKSHARE_TEST_RACE_ROUNDS=20 DUCKSHARE_TEST_GARBAGE=2000 \
	DUCKSHARE_TEST_SOAK_SECONDS=1200 DUCKSHARE_TEST_MOUNT=$$(id -u | grep -x 0); $(PYTEST) -rP $(ARGS) \
		$(addprefix tests/security/test_,crash_recovery.py soak.py races.py \
			rule_races.py pools.py engine_faults.py true_outcomes.py transport.py disk.py)

# Needs PostgreSQL 15 and psql. For another size: make bench ARGS="--scale 10"
bench: $(BIN)/duckshare .venv/lake/installed
	$(BIN)/python -m bench $(ARGS)

check: $(BIN)/duckshare
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Keeps the pins that still fit. To move them: make lock ARGS=--upgrade
lock: venv
	$(PIP_INSTALL) uv
	$(LOCK) pyproject.toml --extra dev --output-file requirements.lock $(ARGS)
	for client in $(PYTHON_CLIENTS:%=tests/clients/%); do \
		$(LOCK) $$client/requirements.in --output-file $$client/requirements.lock $(ARGS) || exit; done

# Builds the console's bundle of CodeMirror again. Needs Node.js.
vendor: tools/codemirror/node_modules
	cd tools/codemirror && node build.js

$(BIN)/duckshare: | .venv/installed
	@$(PIP_INSTALL) --no-deps --no-build-isolation --editable .

%/node_modules: %/package-lock.json
	cd $* && npm ci --no-audit --no-fund --ignore-scripts --silent
	@touch $@

# uv compiles no bytecode, which would take longer than a client's tests do.
.venv/%/installed: tests/clients/%/requirements.lock | .venv/installed
	@echo "Installing the client in $(@D)"
	@$(UV) venv --clear --python $(BIN)/python $(@D)
	@$(UV) pip sync --python $(@D) $<
	@touch $@

.venv/installed: requirements.lock | venv
	@echo "Installing the dependencies in .venv"
	@$(PIP_INSTALL) --requirement requirements.lock
	@touch $@

# pip is the last thing that venv makes, so a set-up that was cut short is done again.
venv:
	@test -x $(BIN)/python && test -x $(BIN)/pip && exit 0; \
	if test -L $(BIN)/python && ! test -x $(BIN)/python; then \
		echo "The Python that .venv was made with is gone. Remove .venv, and run make again." >&2; exit 1; fi; \
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "duckshare needs Python 3.11 or later, and $(PYTHON) is $$($(PYTHON) -V 2>/dev/null || echo missing)." \
			"Name another one: make PYTHON=python3.12" >&2; exit 1; }; \
	$(PYTHON) -c 'import ensurepip, venv' 2>/dev/null || { \
		echo "$(PYTHON) lacks its venv module. On Debian and Ubuntu: apt-get install python3-venv" >&2; exit 1; }; \
	$(PYTHON) -m venv .venv
