PYTHON ?= python$(file <.python-version)
LLVM := 22
BIN := .venv/bin
UV := $(BIN)/uv --quiet --system-certs
C_FILES = $(shell find dataplane examples bench -name '*.[ch]')

.PHONY: all bench demo docs fuzz notebook test lint lint-c lint-python tidy sanitized tsan test-c test-python format lock clean

all: .venv/run.stamp
	@tools/build-dataplane build/release .venv

demo: all
	$(BIN)/ansible-playbook playbooks/run.yml -e scenario=scenarios/demo.yml

notebook: .venv/notebook.stamp
	$(BIN)/jupyter lab --ServerApp.root_dir=. --LabApp.default_url=/lab/tree/notebooks/first-look.ipynb

docs: all
	$(BIN)/python tools/element-reference $(BIN)/weir-dp >docs/elements.md

# Each prints its numbers beside their targets. `make bench BENCH=routing` runs one. Nothing else may run meanwhile.
BENCH ?= $(basename $(notdir $(wildcard bench/[a-z]*.py)))
bench: all tsan
	@status=0; for name in $(BENCH); do echo "== $$name"; $(BIN)/python bench/$$name.py || status=1; done; exit $$status

# The Python linters and the C tests keep one core busy each, so the builds run beside them.
test: .venv/check.stamp
	@$(MAKE) --no-print-directory -j2 -O lint test-c all
	@$(MAKE) --no-print-directory test-python

lint: lint-c lint-python tidy

lint-c: .venv/check.stamp
	@clang-format-$(LLVM) --dry-run --Werror $(C_FILES)

tidy: sanitized
	@printf '%s\n' $(filter %.c,$(C_FILES)) | xargs -P "$$(nproc)" -n 1 clang-tidy-$(LLVM) --quiet -p build/sanitized

lint-python: .venv/check.stamp
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	PATH="$(CURDIR)/$(BIN):$$PATH" ANSIBLE_LIBRARY=playbooks/library ansible-lint --offline -q playbooks

sanitized: .venv/check.stamp
	@tools/build-dataplane build/sanitized build/sanitized/install -Dtests=true -Dwerror=true \
		-Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1 -Dc_args='-g1 -fno-sanitize-recover=all'

# A third build, so it is not part of `make test`.
tsan: all .venv/check.stamp
	@tools/build-dataplane build/tsan build/tsan/install -Db_sanitize=thread -Db_lundef=false -Doptimization=1 -Ddebug=true
	WEIR_TSAN=build/tsan/install/bin/weir-dp $(BIN)/pytest -q tests/chains/test_equivalence.py

# `make fuzz FUZZ=click FUZZ_SECONDS=20` runs one, briefly.
FUZZ ?= $(patsubst dataplane/fuzz/%_fuzz.c,%,$(wildcard dataplane/fuzz/*_fuzz.c))
FUZZ_SECONDS ?= 300
fuzz: .venv/check.stamp
	@CC="$$(command -v ccache) clang-$(LLVM)" tools/build-dataplane build/fuzz build/fuzz/install -Dfuzz=true \
		-Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1 \
		-Dc_args='-g1 -fno-sanitize-recover=all -fsanitize=fuzzer-no-link -D__SANITIZE_ADDRESS__'
	@for name in $(FUZZ); do tools/fuzz $$name $(FUZZ_SECONDS) || exit; done

test-c: sanitized
	PATH="$(CURDIR)/$(BIN):$$PATH" meson test -C build/sanitized --no-rebuild --print-errorlogs

test-python: all sanitized
	$(BIN)/pytest -q -n auto -m 'not exclusive'
	$(BIN)/pytest -q -m exclusive

format: .venv/check.stamp
	@clang-format-$(LLVM) -i $(C_FILES)
	$(BIN)/ruff check --fix -q || true
	$(BIN)/ruff format -q

lock: $(BIN)/uv
	$(UV) pip compile --upgrade --universal --no-header --no-annotate pyproject.toml --extra notebook --group build --group check \
		-o requirements/python.lock

clean:
	rm -rf build .venv

# By the interpreter's real path, since a version manager's may lie where other users of the machine cannot follow.
$(BIN)/uv: .python-version | build/packages.stamp
	@command -v $(PYTHON) >/dev/null || { echo "Weir needs $(PYTHON). Install it, or name it: make PYTHON=PATH" >&2; exit 1; }
	"$$(realpath "$$($(PYTHON) -c 'import sys; print(sys.executable)')")" -m venv --clear .venv
	$(BIN)/pip install -q "uv>=0.14,<0.15"
	@touch $@

build/packages.stamp: requirements/debian-build.txt
	@tools/install-packages $<
	@mkdir -p build && touch $@

# The package is linked, not copied, so that an edit to the Python needs no build.
.venv/run.stamp: pyproject.toml requirements/python.lock build/packages.stamp $(BIN)/uv
	$(UV) pip install --compile-bytecode -p .venv -c requirements/python.lock -r pyproject.toml --group build
	ln -sfn "$(CURDIR)/weir" "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/weir"
	printf '#!%s\nfrom weir.cli import main\n\nmain()\n' "$(CURDIR)/$(BIN)/python" >$(BIN)/weir
	chmod +x $(BIN)/weir
	@touch $@

.venv/check.stamp: .venv/run.stamp requirements/debian-check.txt
	@tools/install-packages requirements/debian-check.txt
	$(UV) pip install --compile-bytecode -p .venv -c requirements/python.lock --group check
	@touch $@

.venv/notebook.stamp: .venv/run.stamp
	$(UV) pip install --compile-bytecode -p .venv -c requirements/python.lock -r pyproject.toml --extra notebook
	@touch $@
