# The front door. The work is done in apps/Makefile and by the wcrt command.

PATH := $(PATH):$(CURDIR)/build/uv/bin:$(HOME)/.local/bin
export PATH

tracked = $$(git ls-files --cached --others --exclude-standard $(1))

BENCHES ?= $(wildcard */bench/bench_*.py)

.PHONY: demo test acceptance bench lint apps install image clean

demo:
	@.ci/setup demo
	uv run --frozen --no-dev --inexact wcrt study --target emulator -o out/demo

# The apps come first, or every worker would build them at once.
test:
	@.ci/setup test
	$(MAKE) -s -j$$(nproc) apps
	uv run --frozen pytest -n auto --maxprocesses 4 --dist loadfile -m 'not slow' $(TESTS)

# Every benchmark runs, even after a miss.
bench:
	@.ci/setup test bench
	$(MAKE) -s -j$$(nproc) apps
	@missed=0; for bench in $(BENCHES); do \
		echo "== $$bench"; uv run --frozen python $$bench || missed=1; done; exit $$missed

# The tests and trials that are too long for CI.
TRIALS := verdicts auto files causes tracer instrument watch search page
acceptance:
	@$(MAKE) -s test TESTS='-m slow'
	@$(MAKE) -s bench BENCHES='$(wildcard $(TRIALS:%=*/bench/bench_%.py))'

lint:
	@.ci/setup test
	uv run --frozen ruff check
	uv run --frozen ruff format --check
	uv run --frozen mypy
	uv run --frozen lint-imports
	uv run --frozen clang-format --dry-run -Werror $(call tracked,'*.c' '*.h' '*.cpp')
	grep -slE '^#!.*sh$$|^# shellcheck shell=' $(call tracked,':!*.py' ':!*.md') | xargs shellcheck -x
	$(MAKE) -s -j$$(nproc) -C apps BUILD=../build/lint WERROR=-Werror all unit-tests

apps:
	$(MAKE) -C apps

install:
	$(MAKE) -C apps install

# make image BUILDROOT=PATH [BOARD=pi5]
image:
	@board/rpi/build-image.sh

clean:
	rm -rf build dist
