# `make demo`, `make check` and `make test` need only Python. They install the rest into .venv.
# orjson, onnxruntime and CleverCSV have no build for Python 3.15 yet.
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
BIN := .venv/bin
# `make check` runs these. They need no part but Redis, and take about two minutes.
FAST := tests/core tests/engine tests/library tests/batch tests/serving tests/streaming tests/cli/test_answers.py \
	$(addprefix --ignore tests/,core/test_code_cache.py batch/test_embedding.py batch/spark batch/scale_out batch/build \
		serving/test_connections.py serving/test_schema.py streaming/test_failover.py streaming/test_kafka.py)
# These run a second time, on a Redis Cluster.
ON_A_CLUSTER := $(addprefix tests/streaming/test_,archiver.py logins.py profiles.py restore.py withdrawals.py) \
	$(addprefix tests/serving/test_,events.py guests.py items.py lists.py)
# `make test-lowest` installs the lowest version that pyproject.toml allows of each dependency here, and runs these.
LOWEST ?= .venv/lowest
ON_THE_LOWEST ?= tests/lowest.py tests/library tests/batch/importing tests/batch/spark tests/batch/retention \
	tests/batch/test_embedding.py tests/cli/test_answers.py tests/cli/test_import.py tests/streaming/test_kafka.py tests/experiments \
	$(addprefix tests/serving/test_,access.py bodies.py events.py items.py lists.py metrics.py routing.py)

.PHONY: demo check test test-lowest kernels lint install-benchmarks references constraints browser

demo: .venv/installed-demo
	$(BIN)/vicino demo --airflow

check: lint
	$(BIN)/pytest --quiet --numprocesses 2 --dist loadfile $(FAST)

# Many of the slow tests wait for other processes, so three workers keep two cores busy.
test: .venv/installed-test
	$(MAKE) --jobs 2 kernels lint browser
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder
	$(BIN)/pytest --numprocesses 3 --dist loadfile --cluster $(ON_A_CLUSTER)

test-lowest: $(LOWEST)/installed
	$(LOWEST)/bin/pytest $(ON_THE_LOWEST)

# Bytecode too, or each process that a test starts compiles the sources where PYTHONDONTWRITEBYTECODE is set.
kernels: .venv/installed-test
	$(BIN)/python -m compileall -q vicino core batch streaming serving dags
	$(BIN)/python -m tests.support.compile_kernels

lint: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The console's tests drive a real browser. tests/support/browser.py looks for the same names.
browser:
	@for name in chromium chromium-browser google-chrome google-chrome-stable; do \
		command -v $$name >/dev/null && exit 0; done; \
	if [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
		apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq -y chromium >/dev/null; \
	else \
		echo "The tests need Chromium or Chrome on PATH. On Debian: sudo apt-get install chromium" >&2; exit 1; \
	fi

install-benchmarks: .venv/installed-benchmark

references: .venv/installed-test
	$(BIN)/python docs/tools/references.py

constraints: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --upgrade --universal --python-version $(PYTHON_VERSION) --all-extras \
		--no-header --no-annotate pyproject.toml --output-file constraints.txt

$(BIN)/uv: .python-version
	@command -v $(PYTHON) >/dev/null || { echo "Vicino needs $(PYTHON) on PATH, or PYTHON=its path." >&2; exit 1; }
	$(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet uv

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt \
		--editable '.[airflow,demo,$*]'
	@touch $@

# The test tools have no bounds, so they are the newest that fit beside the lowest dependencies.
$(LOWEST)/installed: pyproject.toml | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(PYTHON) $(LOWEST)
	$(BIN)/uv pip compile --quiet --python $(LOWEST)/bin/python --resolution lowest-direct \
		--extra airflow-spark --extra demo --extra embed --extra kafka --extra mysql pyproject.toml --output-file $(LOWEST)/versions.txt
	$(BIN)/uv pip install --quiet --python $(LOWEST)/bin/python --constraint $(LOWEST)/versions.txt \
		--editable '.[demo,test]'
	@touch $@
