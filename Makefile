# Needs only Python 3.11 or later and make. Choose another Python with `make test PYTHON=python3.13`.
PYTHON ?= python3

.PHONY: quick lint test demo examples docs

# Many tests start Python anew, and many wait: so compile the bytecode once, and run three at a time.
test quick: .venv-test/installed
	.venv-test/bin/python -m compileall -q xcdask
	.venv-test/bin/python -m pytest --numprocesses 3 --dist worksteal $(CHOSEN)

quick: CHOSEN = -m "not slow"

# The linters go beside the dependencies, whose types mypy reads.
lint: .venv-test/installed
	.venv-test/bin/python -m pip install --quiet --editable ".[lint]"
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy xcdask
	.venv-test/bin/lint-imports

demo: .venv-demo/installed
	.venv-demo/bin/xcdask demo

# Runs the notebooks, and leaves their files as they are.
examples: .venv-examples/installed
	PATH="$(CURDIR)/.venv-examples/bin:$$PATH" jupyter execute --timeout 600 examples/*.ipynb

# Builds the manual in site/.
docs: .venv-docs/installed
	.venv-docs/bin/mkdocs build --strict

.venv-test/installed: EXTRAS = [test]
.venv-examples/installed: EXTRAS = [notebook]
.venv-docs/installed: EXTRAS = [docs]

.venv-%/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable ".$(EXTRAS)"
	touch $@
