# make demo                    a tour on throwaway clusters; PROMPT=1 leaves psql open
# make test                    the tests; T='test_x.py -k name' picks some
# make test-sanitized          the same, with Asserts on, under AddressSanitizer
# make test-microsoft          the tests, and then Microsoft's parser on the T-SQL that they sent
# make test-citus              the tests of Citus targets; PG_CONFIG names a PostgreSQL with Citus
# make torture                 writers against killed runs, at length; T=--help lists options
# make bench                   times it against its peers; B='first poll --scale 0.1' picks cases
# make lint                    the formatter and the static checks; F=path picks files
# make deb, make dist          a Debian package, a source archive for PGXN; both in build/
# make snapshot                stores this version's interface and a database, for the upgrade test
# make && sudo make install    build and install; honours PG_CONFIG and DESTDIR
# make installcheck            the pg_regress cases, against a running server

PG_CONFIG ?= pg_config
export PG_CONFIG
TIDEMARK_VERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" tidemark.control)

# These goals install PostgreSQL if it is missing, so they cannot rely on PGXS being there.
TASKS = demo test torture test-sanitized test-microsoft test-citus bench lint deb dist snapshot

ifneq ($(filter $(TASKS),$(MAKECMDGOALS)),)
include scripts/tasks.mk
else

PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(wildcard $(PGXS)),)
$(error PostgreSQL's build files are missing: run "scripts/install-packages.sh build", or set PG_CONFIG)
endif
PG_MAJOR := $(shell $(PG_CONFIG) --version | sed -E 's/^[^0-9]*([0-9]+).*/\1/')

BUILD = build/pg$(PG_MAJOR)$(if $(SANITIZE),-sanitized)
LIBRARY = $(BUILD)/tidemark.so
CONNECTOR = $(BUILD)/tidemark-connector

EXTENSION = tidemark
# Each earlier release's script, and the update scripts. This version's is built from the schema.
DATA = $(sort $(wildcard extension/versions/tidemark--*.sql))
DATA_built = $(BUILD)/tidemark--$(TIDEMARK_VERSION).sql
REGRESS = $(sort $(basename $(notdir $(wildcard sql/*.sql))))
REGRESS_OPTS = --outputdir=$(BUILD) --encoding=UTF8 --no-locale
EXTRA_CLEAN = build

include $(PGXS)

# PGXS names the compiler that built PostgreSQL. This machine may have only an older one.
ifeq ($(shell command -v $(firstword $(CC))),)
CC = cc
unknown = $(shell $(CC) $(1) -E -xc /dev/null >/dev/null 2>&1 || echo $(1))
override CFLAGS := $(filter-out $(foreach flag,$(filter -W%,$(CFLAGS)),$(call unknown,$(flag))),$(CFLAGS))
endif

sources_in = $(sort $(shell find $(1) -name '*.c'))
SCHEMA := $(sort $(wildcard extension/schema/*.sql))
LIBRARY_SOURCES := $(call sources_in,extension common)
CONNECTOR_SOURCES := $(call sources_in,connector common)
RULES_SOURCES := $(call sources_in,extension/rules)

# Parsers that need no server or client library either, for the unit programs to fuzz.
PARSER_SOURCES := $(call sources_in,extension/connection/url common) connector/buffer.c \
	$(addprefix connector/sqlserver/,value.c number.c calendar.c text.c)

# "server" objects run inside PostgreSQL and take its flags; "plain" ones know nothing of it.
LIBRARY_OBJECTS = $(LIBRARY_SOURCES:%.c=$(BUILD)/server/%.o)
CONNECTOR_OBJECTS = $(CONNECTOR_SOURCES:%.c=$(BUILD)/plain/%.o)
RULES_OBJECTS = $(RULES_SOURCES:%.c=$(BUILD)/plain/%.o)
PARSER_OBJECTS = $(PARSER_SOURCES:%.c=$(BUILD)/plain/%.o)

# "make WERROR=" gets past a warning that only a newer compiler gives.
WERROR ?= -Werror
WARNINGS = -Wall -Wextra -Wmissing-prototypes -Wno-declaration-after-statement -Wno-unused-parameter \
	$(WERROR)
OWN_CPPFLAGS = -I. -Iextension -Icommon -D_GNU_SOURCE -DTIDEMARK_VERSION='"$(TIDEMARK_VERSION)"' \
	-isystem $(includedir_server) -idirafter scripts/fallback
# Last, since a prefix such as conda's also holds an iconv.h that is not the C library's.
PLAIN_CPPFLAGS = $(OWN_CPPFLAGS) -idirafter $(includedir)
PLAIN_CFLAGS = -g -O2 -fstack-protector-strong -D_FORTIFY_SOURCE=2
PLAIN_LDFLAGS = -Wl,-z,relro -Wl,-z,now
CONNECTOR_LIBS = -L$(libdir) $(rpath) -lpq -lsybdb -lcurl -lm

# Linked statically, since gcc's shared UBSan ignores the path for reports.
ifdef SANITIZE
PLAIN_CFLAGS = -g -O1 -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
PLAIN_LDFLAGS = -static-libasan -static-libubsan
CONNECTOR_SOURCES += regress/support/sanitizer.c
# Our Asserts work in a server that was built without its own.
OWN_CPPFLAGS += -DUSE_ASSERT_CHECKING
override CFLAGS += -g -O1 -fno-omit-frame-pointer -fsanitize=address -Wno-clobbered
LIBRARY_SOURCES += regress/support/sanitizer_faults.c
PRELOADED = $(BUILD)/tidemark-sanitizer.so
SANITIZER_RUNTIME = $(shell $(CC) -print-file-name=libasan.so)
endif

all: $(LIBRARY) $(CONNECTOR) $(PRELOADED)

$(BUILD)/server/%.o: %.c Makefile tidemark.control $(BUILD)/postgresql
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CFLAGS_SL) $(WARNINGS) $(OWN_CPPFLAGS) $(CPPFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/plain/%.o: %.c Makefile tidemark.control $(BUILD)/postgresql
	@mkdir -p $(@D)
	$(CC) $(PLAIN_CFLAGS) -pthread $(WARNINGS) $(PLAIN_CPPFLAGS) -MMD -MP -c -o $@ $<

$(LIBRARY): $(LIBRARY_OBJECTS) $(BUILD)/sources
	$(CC) $(CFLAGS) $(CFLAGS_SL) -shared -o $@ $(LIBRARY_OBJECTS) $(LDFLAGS) $(LDFLAGS_SL) -lm

$(CONNECTOR): $(CONNECTOR_OBJECTS) $(BUILD)/sources
	$(CC) $(PLAIN_CFLAGS) -pthread -o $@ $(CONNECTOR_OBJECTS) $(PLAIN_LDFLAGS) $(CONNECTOR_LIBS)

$(BUILD)/tidemark-sanitizer.so: regress/support/sanitizer_palloc.c Makefile $(BUILD)/postgresql
	$(CC) -g -O2 -fno-omit-frame-pointer -fPIC -shared -Wl,-z,initfirst $(WARNINGS) $(OWN_CPPFLAGS) \
		-o $@ $<

$(BUILD)/unit/%: $(BUILD)/plain/regress/unit/%.o $(RULES_OBJECTS) $(PARSER_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(PLAIN_CFLAGS) -o $@ $^ $(PLAIN_LDFLAGS) -lm

$(DATA_built): $(SCHEMA) $(BUILD)/sources
	{ printf '%s\n' '\echo Use "CREATE EXTENSION tidemark" to load this file. \quit'; \
	  for part in $(SCHEMA); do echo; cat $$part; done; } > $@

# What no timestamp shows: a file was added or removed, or PG_CONFIG names another installation.
$(BUILD)/sources: NOTED = $(SCHEMA) $(LIBRARY_SOURCES) $(CONNECTOR_SOURCES)
$(BUILD)/postgresql: NOTED = $(includedir_server)
$(BUILD)/sources $(BUILD)/postgresql: FORCE
	@mkdir -p $(@D)
	@echo '$(NOTED)' | cmp -s - $@ || echo '$(NOTED)' > $@

-include $(wildcard $(patsubst %.o,%.d,$(LIBRARY_OBJECTS) $(CONNECTOR_OBJECTS) $(RULES_OBJECTS)))
-include $(wildcard $(BUILD)/plain/regress/unit/*.d $(PARSER_OBJECTS:.o=.d))

install: install-programs
install-programs: all
	$(MKDIR_P) '$(DESTDIR)$(pkglibdir)'
	$(INSTALL_SHLIB) $(LIBRARY) $(CONNECTOR) $(PRELOADED) '$(DESTDIR)$(pkglibdir)/'

uninstall: uninstall-programs
uninstall-programs:
	rm -f $(addprefix '$(DESTDIR)$(pkglibdir)'/,$(notdir $(LIBRARY) $(CONNECTOR)))

# Lets scripts and tests ask for a variable instead of working it out again.
print-%:
	@echo $($*)

.PHONY: FORCE install-programs uninstall-programs
.PRECIOUS: $(BUILD)/plain/%.o

endif
