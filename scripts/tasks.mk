# The goals that set up what they need. Each calls make again for the build itself.

# Debian's Python, since the test libraries are Debian's packages.
PYTHON = /usr/bin/python3
MAKEFLAGS += --no-print-directory

test:
	@scripts/install-packages.sh build test
	@MAKEFLAGS= $(PYTHON) regress/run.py $(T)

lint:
	@scripts/install-packages.sh build lint
	@MAKEFLAGS= scripts/lint.sh $(F)

demo:
	@scripts/install-packages.sh build
	@MAKEFLAGS= scripts/demo.sh $(if $(PROMPT),--prompt)

# Any other goal on the same command line, as in "make clean test".
$(filter-out $(TASKS),$(MAKECMDGOALS)):
	@$(MAKE) $@

.PHONY: $(MAKECMDGOALS)
.NOTPARALLEL:
