# Needs Python 3.11 to 3.13. Each target installs what it uses, at the pinned versions, inside this folder.
PYTHON ?= python3
BIN := .venv/bin
EXTRAS := onnx,postgres,ray
# Packages are installed without bytecode. Unless Python may write it, every start compiles them again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run kernels test test-releases test-lowest lint format bench pins clean

run: .venv/.run
	$(BIN)/boostd serve $(ARGS)

# The kernels are compiled first, or each test process would compile them for itself.
kernels: .venv/.test
	$(BIN)/python -c "from boostd.core.warmup import warm_up; warm_up()"

test: kernels .venv-clients/.installed examples/typescript/node_modules
	$(BIN)/pytest $(ARGS)

# Checks imports and ONNX against many releases of LightGBM, XGBoost and onnxruntime.
test-releases: .venv/.test
	PATH="$(CURDIR)/$(BIN):$$PATH" pytest tests/interop/releases/check.py $(ARGS)

# Runs the tests with each dependency at the lowest version that pyproject.toml allows, from wheels alone.
# That scikit-learn gives pytest its checks in a way that pytest warns of.
test-lowest: export VIRTUAL_ENV = $(CURDIR)/.venv-lowest
test-lowest: .venv/.uv .venv-clients/.installed
	$(BIN)/uv venv --quiet --clear --python $(PYTHON) .venv-lowest
	$(BIN)/uv pip compile --quiet --resolution lowest-direct --only-binary :all: --all-extras pyproject.toml \
		--output-file .venv-lowest/pins.txt
	$(BIN)/uv pip install --quiet --constraint .venv-lowest/pins.txt --group test '.[$(EXTRAS)]'
	.venv-lowest/bin/python -c "from boostd.core.warmup import warm_up; warm_up()"
	.venv-lowest/bin/pytest -W ignore::pytest.PytestRemovedIn10Warning $(ARGS)

lint: .venv/.test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.test
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

bench: .venv/.bench .venv-mlserver/.installed
	$(BIN)/python -m benchmarks $(ARGS)

# Pins what pyproject.toml now asks for. `make pins ARGS=--upgrade` also moves to the newest versions.
pins: COMPILE = $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate $(ARGS)
pins: .venv/.uv
	$(COMPILE) pyproject.toml --all-extras --group bench --output-file constraints.txt
	$(COMPILE) --group clients --output-file constraints-clients.txt
	$(COMPILE) --group mlserver --output-file constraints-mlserver.txt

clean:
	rm -rf .venv .venv-clients .venv-mlserver .venv-releases .venv-lowest examples/typescript/node_modules

.venv/.run: pyproject.toml constraints.txt | .venv/.uv
	.ci/install .venv --constraint constraints.txt --editable .
	@touch $@

.venv/.test .venv/.bench: .venv/.%: pyproject.toml constraints.txt | .venv/.uv
	.ci/install .venv --constraint constraints.txt --editable '.[$(EXTRAS)]' --group $*
	@touch $@ .venv/.run

.venv-%/.installed: pyproject.toml constraints-%.txt | .venv/.uv
	$(PYTHON) -m venv --without-pip $(@D)
	.ci/install $(@D) --constraint constraints-$*.txt --group $*
	@touch $@

# Without npm, the test of this example is skipped.
examples/typescript/node_modules: examples/typescript/package.json
	if command -v npm; then cd $(@D) && npm install --no-audit --no-fund && touch node_modules; fi

# Dependency groups need pip 25.1.
.venv/.uv:
	@$(PYTHON) -c "import sys; (3, 11) <= sys.version_info < (3, 14) or sys.exit('Needs Python 3.11 to 3.13: make PYTHON=python3.11')"
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile 'pip>=25.1' uv
	@touch $@
