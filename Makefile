# Needs only Python 3.11 or later and make. Choose another Python with `make test PYTHON=python3.13`.
PYTHON ?= python3

.PHONY: test demo

test: .venv-test/installed
	.venv-test/bin/python -m pytest

demo: .venv-demo/installed
	.venv-demo/bin/xcdask demo

.venv-test/installed: EXTRAS = [test]

.venv-%/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable ".$(EXTRAS)"
	touch $@
