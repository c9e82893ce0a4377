AC_PREREQ([2.69])
AC_INIT([retryd], [0.1.0])
AC_CONFIG_SRCDIR([src/main.c])
AC_CONFIG_AUX_DIR([.aux])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_MSG_CHECKING([whether $CC is recent enough])
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[
#if defined __clang__ ? __clang_major__ < 22 : __GNUC__ < 16
#error
#endif
]])], [AC_MSG_RESULT([yes])], [
  AC_MSG_RESULT([no])
  AC_MSG_ERROR([found $($CC --version | sed 1q), but retryd needs GCC 16 or later (Clang 22 for the fuzzers)])])
AM_PROG_AR
AC_PROG_RANLIB

m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg-config is missing: install the package pkg-config])])
PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"],
      [AC_MSG_ERROR([pkg-config is missing: install the package pkg-config])])

dnl RETRYD_NEEDS(PREFIX, pkg-config modules, Debian package)
AC_DEFUN([RETRYD_NEEDS],
  [PKG_CHECK_MODULES([$1], [$2], [],
                     [AC_MSG_ERROR([$2 is missing: install the package $3])])])
RETRYD_NEEDS([LIBEVENT], [libevent_extra >= 2.1.12 libevent_core], [libevent-dev])
RETRYD_NEEDS([OPENSSL], [openssl >= 3.0], [libssl-dev])
RETRYD_NEEDS([NGHTTP2], [libnghttp2], [libnghttp2-dev])
dnl Distributions add its defences against floods to older versions, so the number says nothing.
AC_CHECK_LIB([nghttp2], [nghttp2_option_set_max_continuations], [:],
  [AC_MSG_ERROR([libnghttp2 lacks its limits on floods: update the package libnghttp2-dev])], [$NGHTTP2_LIBS])
RETRYD_NEEDS([INIH], [inih], [libinih-dev])
dnl inih has no call or macro that gives its version.
AC_DEFINE_UNQUOTED([INIH_VERSION], ["$($PKG_CONFIG --modversion inih)"], [The version of inih])

dnl Debian 12 and Ubuntu 24.04 ship llhttp only as C sources.
AC_ARG_VAR([LLHTTP_SOURCES], [folder with llhttp's C sources, used when there is no libllhttp])
PKG_CHECK_MODULES([LLHTTP], [libllhttp], [LLHTTP_SOURCES=], [
  : "${LLHTTP_SOURCES:=/usr/share/llhttp}"
  AS_IF([test -f "$LLHTTP_SOURCES/llhttp.c"], [],
        [AC_MSG_ERROR([llhttp is missing: install the package libllhttp-dev or, where there is none, node-llhttp])])
  LLHTTP_CFLAGS="-isystem $LLHTTP_SOURCES/../include/llhttp"])
AM_CONDITIONAL([BUILD_LLHTTP], [test -n "$LLHTTP_SOURCES"])

PKG_CHECK_MODULES([CHECK], [check], [have_check=yes],
  [have_check=no; AC_MSG_WARN([make check will fail: install the package check])])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])

dnl RETRYD_IF_ACCEPTED(VARIABLE, flags): appends each flag that the toolchain takes.
AC_DEFUN([RETRYD_IF_ACCEPTED], [
  for flag in $2; do
    AC_MSG_CHECKING([whether $CC accepts $flag])
    user_cflags=$CFLAGS
    CFLAGS="$CFLAGS -Werror $flag"
    AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <string.h>]])],
                   [$1="$$1 $flag"; AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no])])
    CFLAGS=$user_cflags
  done
  AC_SUBST([$1])])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make warnings errors])])
AC_ARG_ENABLE([lto], [AS_HELP_STRING([--disable-lto], [do not optimise at link time])])
AC_ARG_WITH([sanitizers],
  [AS_HELP_STRING([--with-sanitizers=LIST], [build with -fsanitize=LIST, such as address,undefined])])

WARNING_FLAGS="-Wall -Wextra -Wshadow -Wformat=2 -Wvla -Wmissing-prototypes"
AS_IF([test "$enable_werror" = yes], [WARNING_FLAGS="$WARNING_FLAGS -Werror"])
AC_SUBST([WARNING_FLAGS])

AS_IF([test -n "$with_sanitizers" && test "$with_sanitizers" != no],
  [CODE_FLAGS="-fsanitize=$with_sanitizers -fno-sanitize-recover=all -fno-omit-frame-pointer"],
  [RETRYD_IF_ACCEPTED([CODE_FLAGS], [-D_FORTIFY_SOURCE=3])
   AS_IF([test "$enable_lto" != no], [RETRYD_IF_ACCEPTED([CODE_FLAGS], [-flto=auto])])])
RETRYD_IF_ACCEPTED([CODE_FLAGS],
  [-fPIE -fno-plt -fstack-protector-strong -fstack-clash-protection -fcf-protection])
RETRYD_IF_ACCEPTED([LINK_FLAGS], [-pie -Wl,-z,relro -Wl,-z,now -Wl,-z,noexecstack -Wl,--as-needed])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
