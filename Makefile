# The front door. The work is done in apps/Makefile and by the wcrt command.

PATH := $(CURDIR)/build/tools/bin:$(PATH):$(HOME)/.local/bin
export PATH

tracked = $$(git ls-files --cached --others --exclude-standard $(1))

.PHONY: apps install lint clean

apps:
	$(MAKE) -C apps BUILD=$(CURDIR)/build/host

install:
	$(MAKE) -C apps install

lint:
	uv run ruff check
	uv run ruff format --check
	uv run mypy
	uv run lint-imports
	uv run clang-format --dry-run -Werror $(call tracked,'*.c' '*.h' '*.cpp')
	grep -lE '^#!.*sh$$|^# shellcheck shell=' $(call tracked,':!*.py' ':!*.md') -s | xargs -r shellcheck -x

clean:
	rm -rf build dist
