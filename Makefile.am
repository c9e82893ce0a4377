AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src --embed-dir=$(srcdir)/etc/scenarios \
	$(LIBEVENT_CFLAGS) $(OPENSSL_CFLAGS) $(NGHTTP2_CFLAGS) $(INIH_CFLAGS) $(LLHTTP_CFLAGS) $(CHECK_CFLAGS)
AM_CFLAGS = -std=c23 -pthread $(WARNING_FLAGS) $(CODE_FLAGS)
AM_LDFLAGS = $(LINK_FLAGS)
ARFLAGS = cr
LDADD = libretryd.a
LIBS = @LIBS@ $(LIBEVENT_LIBS) $(OPENSSL_LIBS) $(NGHTTP2_LIBS) $(INIH_LIBS) $(LLHTTP_LIBS) -lm

bin_PROGRAMS = retryd
retryd_SOURCES = src/main.c

noinst_LIBRARIES = libretryd.a
libretryd_a_SOURCES =
include src/base/files.am
include src/cli/files.am
include src/config/files.am
include src/http/files.am
include src/net/files.am
include src/policy/files.am
include src/proxy/files.am
include src/report/files.am
include src/route/files.am
include src/server/files.am
include src/sim/files.am
include src/wire/files.am

CLEANFILES = compile_flags.txt

if BUILD_LLHTTP
noinst_LIBRARIES += libllhttp.a
LDADD += libllhttp.a
nodist_libllhttp_a_SOURCES = llhttp-api.c llhttp-http.c llhttp-llhttp.c
libllhttp_a_CFLAGS = $(CODE_FLAGS)
CLEANFILES += $(nodist_libllhttp_a_SOURCES)
$(nodist_libllhttp_a_SOURCES):
	$(AM_V_GEN)echo '#include "$(LLHTTP_SOURCES)/$(@:llhttp-%=%)"' >$@
endif

# The built-in scenarios are installed as files too, for users to copy.
scenariodir = $(pkgdatadir)/scenarios
dist_scenario_DATA = \
	etc/scenarios/flaky.ini etc/scenarios/outage.ini etc/scenarios/blip.ini \
	etc/scenarios/restart.ini etc/scenarios/overload.ini etc/scenarios/tail.ini \
	etc/scenarios/herd.ini etc/scenarios/contention.ini

check_PROGRAMS = tests/unit/test_units
TESTS = $(check_PROGRAMS)
tests_unit_test_units_LDADD = $(LDADD) $(CHECK_LIBS)
include tests/unit/files.am

# Only tests/fuzz/run builds these, with clang.
EXTRA_PROGRAMS = fuzz_http fuzz_proxy fuzz_retry_after fuzz_route fuzz_scenario fuzz_settings

fuzz_common = tests/fuzz/target.c tests/fuzz/target.h
fuzz_ini = $(fuzz_common) tests/fuzz/ini.c tests/fuzz/ini.h
fuzz_wire = $(fuzz_common) tests/fuzz/reference.c tests/fuzz/reference.h

fuzz_http_SOURCES = tests/fuzz/http.c tests/unit/http_rig.c $(fuzz_wire)
fuzz_proxy_SOURCES = tests/fuzz/proxy.c tests/fuzz/stage.c tests/fuzz/stage.h $(fuzz_wire)
fuzz_retry_after_SOURCES = tests/fuzz/retry_after.c $(fuzz_common)
fuzz_route_SOURCES = tests/fuzz/route.c $(fuzz_common)
fuzz_scenario_SOURCES = tests/fuzz/scenario.c $(fuzz_ini)
fuzz_settings_SOURCES = tests/fuzz/settings.c $(fuzz_ini)

.PHONY: fuzzers
fuzzers:
	$(MAKE) $(AM_MAKEFLAGS) LDFLAGS=-fsanitize=fuzzer $(EXTRA_PROGRAMS)

# How clang-tidy and clangd are to read the sources.
compile_flags.txt: Makefile
	$(AM_V_GEN)printf '%s\n' -std=c23 $(DEFS) $(DEFAULT_INCLUDES) $(AM_CPPFLAGS) >$@

dist_man_MANS = etc/retryd.1
dist_doc_DATA = etc/alerts.yml etc/dashboard.json etc/retryd.ini

systemdunitdir = $(prefix)/lib/systemd/system
dist_systemdunit_DATA = etc/retryd.socket
installed_unit = $(DESTDIR)$(systemdunitdir)/retryd.service
installed_settings = $(DESTDIR)$(sysconfdir)/retryd/retryd.ini

# The unit is made here, since `make install prefix=...` may differ from what was configured.
# The settings belong to the user: an existing file stays, and so does an edited one.
install-data-local:
	$(MKDIR_P) "$(DESTDIR)$(systemdunitdir)" "$(DESTDIR)$(sysconfdir)/retryd"
	sed -e 's|[@]bindir@|$(bindir)|' -e 's|[@]sysconfdir@|$(sysconfdir)|' \
		"$(srcdir)/etc/retryd.service.in" >"$(installed_unit)"
	chmod 644 "$(installed_unit)"
	test -e "$(installed_settings)" || test -L "$(installed_settings)" || \
		$(INSTALL_DATA) "$(srcdir)/etc/retryd.ini" "$(installed_settings)"

uninstall-local:
	rm -f "$(installed_unit)"
	if cmp -s "$(srcdir)/etc/retryd.ini" "$(installed_settings)"; then rm "$(installed_settings)"; fi

EXTRA_DIST = .ci/run .clang-format .clang-tidy .dockerignore .flake8 docker docs \
	etc/apt-install etc/demo.py etc/packages etc/quickstart etc/retryd.service.in etc/setup.sh \
	tests/bench tests/coverage tests/drills tests/fuzz/dictionaries tests/fuzz/run tests/fuzz/seeds \
	tests/lint tests/package.json tests/package-lock.json tests/peers \
	tests/run tests/soak tests/support tests/system tests/tsan.supp

dist-hook:
	find $(distdir) -name __pycache__ -prune -exec rm -rf {} +
