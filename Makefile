PYTHON ?= python3
PYTEST_ARGS ?=
BENCH_ARGS ?=
OLDEST_TESTS = tests/operators tests/engine/databases/mysql tests/engine/formats
BRIEF_TESTS = tests/operators/test_exports.py::test_a_templated_replace \
	tests/engine/jobs/exports/test_round_trip.py::test_import_then_export_leaves_a_table_equal

.PHONY: demo quick test test-matrix test-oldest test-oldest-briefly faults lint bench servers quick-servers clean
.DELETE_ON_ERROR:

demo: .venv-demo/installed
	.venv-demo/bin/python demo/run.py .demo

# The tests and the benchmarks start many processes, which should not each compile the source.
test: lint servers
	.venv/bin/python -m compileall -q airflow_provider_sqoopy
	.venv/bin/python -m pytest -n 2 --dist loadgroup $(PYTEST_ARGS)

# Lint, types, and the tests that need at most MariaDB, on two cores.
quick: lint
	.venv/bin/python -m compileall -q airflow_provider_sqoopy
	.venv/bin/python -m pytest -n 2 -m quick $(PYTEST_ARGS)

# The suite gives each version of a server a short pass, or none. This runs them all in full.
test-matrix: .venv/installed
	SQOOPY_MATRIX=all $(PYTHON) -m tests.services
	SQOOPY_MATRIX=all .venv/bin/python -m pytest -n 2 --dist loadgroup -m matrix $(PYTEST_ARGS)

test-oldest: .venv-oldest/installed
	.venv-oldest/bin/python -m pytest $(OLDEST_TESTS) $(PYTEST_ARGS)

# Each of the oldest libraries is used once, on MariaDB alone.
test-oldest-briefly:
	$(MAKE) test-oldest PYTEST_ARGS="-m quick" OLDEST_TESTS="$(BRIEF_TESTS)"

# The suite injects a few faults of each kind. This injects them all, under three seeds.
faults: .venv/installed servers
	SQOOPY_FAULTS=all .venv/bin/python -m pytest tests/faults/test_injections.py $(PYTEST_ARGS)

lint: .venv/installed
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy

bench: .venv-bench/installed
	.venv-bench/bin/python -m compileall -q airflow_provider_sqoopy
	.venv-bench/bin/python -m benchmarks $(BENCH_ARGS)

servers:
	$(PYTHON) -m tests.services

# MariaDB, and the headers that the extras are built against. No Java.
quick-servers:
	$(PYTHON) -m tests.services mariadb

clean:
	rm -rf .venv .venv-* .demo

# $(call environment,what to install)
define environment
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check uv
	$(@D)/bin/uv pip install --quiet --python $(@D)/bin/python $(1)
	touch $@
endef

.venv-demo/installed: pyproject.toml
	$(call environment,--editable .)

.venv/installed: pyproject.toml | quick-servers
	$(call environment,--compile-bytecode --editable '.[all]' --group dev)

.venv-oldest/installed: pyproject.toml | servers
	$(call environment,--editable '.[all]' --group oldest)

.venv-bench/installed: pyproject.toml | servers
	$(call environment,--compile-bytecode --editable '.[all]' --group bench)
