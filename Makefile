PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
READY := .venv/.installed
NOTEBOOKS ?= $(sort $(wildcard notebooks/*.ipynb))
NEWEST_PYTHON ?= $(shell for minor in $$(seq 19 -1 11); do \
	python3.$$minor -c 'import sys; print(sys.executable)' 2>/dev/null && break; done)
PYTEST := .venv/bin/pytest --numprocesses auto --maxprocesses 4 --dist worksteal
WHEEL_BIN := $(CURDIR)/build/wheel/venv/bin

# Notebooks find their kernel in .venv, whatever other kernels the user has.
export PATH := $(BIN):$(PATH)
export JUPYTER_PREFER_ENV_PATH := 1

.PHONY: study lab test check lint kernels pytest nbval wheel docs notebooks

study: $(READY)
	.venv/bin/branchlab run

# JupyterLab may otherwise open terminals with a login shell, whose profile resets PATH.
lab: $(READY)
	.venv/bin/jupyter lab --LabApp.default_url=/lab/tree/notebooks \
		--ServerApp.terminado_settings="shell_command=$${SHELL:-sh}"

# With two jobs, lint and docs run while the kernels compile.
test: kernels lint docs pytest nbval

# For use between commits. The doctests call every public function, and these packages have quick tests.
QUICK_TESTS := _utils cli datasets hierarchy metrics preprocessing tables tl trajectory workspace test_*.py
check: lint kernels
	$(PYTEST) -m "not integration" src $(addprefix tests/,$(QUICK_TESTS))

lint: $(READY)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache

# Fill numba's cache in one process. Every test process and worker would otherwise compile the same kernels.
kernels: $(READY)
	.venv/bin/python -c "import branchlab as bl; bl.Report(bl.analyze('data/simulated_cells.csv', labels='cell_type')).render_html()"

pytest: kernels
	$(PYTEST) --durations 15

# In a temporary workspace, so that the checkout's figures and results are not modified.
nbval: kernels
	workspace=$$(mktemp -d) && trap 'rm -rf "$$workspace"' EXIT && .venv/bin/branchlab init "$$workspace" && \
	cd "$$workspace" && "$(BIN)/pytest" --nbval-lax --nbval-current-env $(NOTEBOOKS)

# Install the wheel as a user does, with the newest libraries, and run the documented examples on it.
wheel: $(READY)
	rm -rf build/wheel
	.venv/bin/python -m build --wheel --no-isolation --outdir build/wheel
	"$(NEWEST_PYTHON)" -m venv build/wheel/venv
	"$(WHEEL_BIN)/pip" install --quiet "$$(echo build/wheel/*.whl)[dask,fast-hdbscan,plscan,single-cell]" hypothesis pytest
	"$(WHEEL_BIN)/python" --version
	"$(WHEEL_BIN)/pytest" tests/integration/test_docs.py --pyargs branchlab
	"$(WHEEL_BIN)/branchlab" run build/wheel/workspace -p notebooks your-data,single-cell

# The site starts at build/docs/docs/index.html. Any warning fails the build.
docs: $(READY)
	rm -rf build/docs docs/api
	.venv/bin/sphinx-build --quiet --fail-on-warning --conf-dir docs . build/docs

# Refresh the saved outputs, and the figures in images/.
notebooks: $(READY)
	TQDM_DISABLE=1 .venv/bin/jupyter nbconvert --to notebook --execute --inplace $(NOTEBOOKS) \
		--ExecutePreprocessor.record_timing=False --ExecutePreprocessor.store_widget_state=False \
		--ExecutePreprocessor.extra_arguments=--IPKernelApp.log_level=CRITICAL --log-level=WARN \
		--CoalesceStreamsPreprocessor.enabled=True

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --constraint constraints.txt --editable ".[test]"
	touch $@
