# Builds and installs the extension. CMakeLists.txt builds the tests, and scripts/test runs them.
#
#   PG_CONFIG=...  the server to build for
#   WERROR=1       make warnings errors
#   COPT=...       more flags for the compiler and the linker, such as -O0

EXTENSION = pg_strata
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(EXTENSION).control)

PG_CONFIG ?= pg_config
PG_MAJOR := $(shell $(PG_CONFIG) --version | sed 's/^PostgreSQL \([0-9]*\).*/\1/')
ifeq ($(PG_MAJOR),)
$(error could not run "$(PG_CONFIG)": install PostgreSQL's server headers, or set PG_CONFIG)
endif

# PGXS would leave objects and the library beside the sources, where a build for another server
# would take them for its own. So the rules for both are below, and they write here.
BUILD = build/pg$(PG_MAJOR)

FOLDERS := $(notdir $(wildcard src/*))
OBJECTS = $(FOLDERS:%=$(BUILD)/%.o)
LIBRARY = $(BUILD)/$(EXTENSION)$(DLSUFFIX)

DATA = $(wildcard sql/extension/$(EXTENSION)--*.sql)
EXTRA_CLEAN = $(BUILD)

TEST_DATABASE_OPTS = --encoding=UTF8 --no-locale --load-extension=$(EXTENSION)
REGRESS = $(sort $(basename $(notdir $(wildcard sql/*.sql))))
REGRESS_OPTS = $(TEST_DATABASE_OPTS) --outputdir=$(BUILD)/regress
ISOLATION = $(sort $(basename $(notdir $(wildcard test/isolation/specs/*.spec))))
ISOLATION_OPTS = $(TEST_DATABASE_OPTS) --inputdir=test/isolation --outputdir=$(BUILD)/isolation

override with_llvm = no
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

# A server that was built elsewhere may name a compiler that this machine lacks, and flags that
# only that compiler knows. The server's headers rely on the two -f flags.
ifeq ($(shell command -v $(firstword $(CXX))),)
CXX = c++
CXXFLAGS = -O2 -g -fno-strict-aliasing -fwrapv
endif

# It may also expect <xlocale.h>, which glibc 2.26 folded into <locale.h>.
XLOCALE = $(BUILD)/include/xlocale.h

# With these settings, clones of the repository share their cache hits.
CCACHE ?= $(shell command -v ccache)
export CCACHE_BASEDIR = $(CURDIR)
export CCACHE_NOHASHDIR = 1

# -g1 is enough for a backtrace, and much quicker than the server's -g. COPT=-g gives the rest.
COMPILE = $(CXX) -Isrc -isystem $(includedir_server) $(CPPFLAGS) $(CXXFLAGS) -g1 $(CFLAGS_SL) \
	-idirafter $(dir $(XLOCALE)) -std=c++20 -fvisibility=hidden -fvisibility-inlines-hidden \
	-Wall -Wextra $(if $(filter 1,$(WERROR)),-Werror) $(COPT)

# Ends a recipe that has written $@.PID. The target keeps its time unless its content changes.
KEEP_IF_NEW = cmp -s $@.$$$$ $@ && rm $@.$$$$ || mv $@.$$$$ $@

all: $(LIBRARY)

# Most of a file's time goes into the templates that it shares with its neighbours. So each folder
# of src/ is compiled as one unit, and a private name must be unique within its folder.
$(OBJECTS:.o=.cpp): $(BUILD)/%.cpp: FORCE
	@$(MKDIR_P) $(@D)
	@printf '#include "%s"\n' $(sort $(wildcard src/$*/*.cpp src/$*/*/*.cpp)) > $@.$$$$; $(KEEP_IF_NEW)

# scripts/lint analyses the same units.
units: $(OBJECTS:.o=.cpp)
	@printf '%s\n' $^

# These need the library's own version.
$(BUILD)/catalog.o $(BUILD)/pg.o: DEFINES = -DSTRATA_VERSION='"$(EXTVERSION)"'
$(BUILD)/catalog.o $(BUILD)/pg.o: $(EXTENSION).control

$(OBJECTS): %.o: %.cpp $(BUILD)/COMPILE.stamp | $(XLOCALE)
	$(CCACHE) $(COMPILE) $(DEFINES) -MMD -MP -c -o $@ $<

$(XLOCALE):
	@$(MKDIR_P) $(@D)
	@echo '#include <locale.h>' > $@

$(LIBRARY): $(OBJECTS) $(BUILD)/OBJECTS.stamp
	$(CXX) -shared -o $@ $(OBJECTS) $(LDFLAGS) $(LDFLAGS_SL)

# NAME.stamp changes when the variable NAME does, so that a new flag or a removed file rebuilds.
STAMPS = $(addprefix $(BUILD)/,COMPILE.stamp OBJECTS.stamp)
$(STAMPS): $(BUILD)/%.stamp: FORCE
	@$(MKDIR_P) $(@D)
	@echo '$(subst ','\'',$($*))' > $@.$$$$; $(KEEP_IF_NEW)

install: install-library
install-library: $(LIBRARY)
	$(MKDIR_P) '$(DESTDIR)$(pkglibdir)'
	$(INSTALL_SHLIB) $< '$(DESTDIR)$(pkglibdir)/'

uninstall: uninstall-library
uninstall-library:
	rm -f '$(DESTDIR)$(pkglibdir)/$(notdir $(LIBRARY))'

# The archive for PGXN. It holds the last commit, not the work tree.
dist:
	@$(MKDIR_P) build
	git archive --prefix=$(EXTENSION)-$(EXTVERSION)/ -o build/$(EXTENSION)-$(EXTVERSION).zip HEAD

deb:
	PG_CONFIG='$(PG_CONFIG)' scripts/package-deb

.PHONY: units install-library uninstall-library dist deb FORCE

-include $(OBJECTS:.o=.d)
