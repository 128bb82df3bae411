# Needs Python 3.11 or later. Each target installs what it uses, at the pinned versions, inside this folder.
PYTHON ?= python3
BIN := .venv/bin
EXTRAS := onnx,postgres,ray

.PHONY: run test lint format bench pins clean

run: .venv/.run
	$(BIN)/boostd serve $(ARGS)

# The kernels are compiled first, or each test process would compile them for itself.
test: .venv/.test .venv-clients/.installed
	$(BIN)/python -c "from boostd.core.warmup import warm_up; warm_up()"
	$(BIN)/pytest $(ARGS)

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
pins: | .venv/.pip
	$(BIN)/pip install --quiet uv
	$(COMPILE) pyproject.toml --all-extras --group bench --output-file constraints.txt
	$(COMPILE) --group clients --output-file constraints-clients.txt
	$(COMPILE) --group mlserver --output-file constraints-mlserver.txt

clean:
	rm -rf .venv .venv-clients .venv-mlserver

.venv/.run: pyproject.toml constraints.txt | .venv/.pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

.venv/.test .venv/.bench: .venv/.%: pyproject.toml constraints.txt | .venv/.pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$(EXTRAS)]' --group $*
	@touch $@ .venv/.run

.venv-%/.installed: pyproject.toml constraints-%.txt | .venv/.pip
	$(PYTHON) -m venv --without-pip $(@D)
	$(BIN)/pip --python $(@D) install --quiet --no-compile --constraint constraints-$*.txt --group $*
	@touch $@

# Dependency groups need pip 25.1.
.venv/.pip:
	@$(PYTHON) -c "import sys; sys.version_info < (3, 11) and sys.exit('Needs Python 3.11 or later: make PYTHON=python3.11')"
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet 'pip>=25.1'
	@touch $@
