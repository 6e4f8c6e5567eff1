AC_PREREQ([2.69])
AC_INIT([fabsync], [1.1.0])
AC_CONFIG_SRCDIR([lib/include/fabsync.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([build-aux/m4])
AC_CANONICAL_HOST
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects no-dist-gzip dist-xz tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
dnl For Windows, libtool would otherwise start Wine at every link, or print errors without it.
AS_CASE([$build_os:$host_os], [linux*:mingw*], [: "${lt_cv_to_host_file_cmd=func_convert_file_noop}"])
dnl It would also make no DLL at all if one of its libraries is static.
AS_CASE([$host_os], [mingw*], [: "${lt_cv_deplibs_check_method=pass_all}"])
LT_INIT([win32-dll])
AC_CHECK_TOOL([OBJCOPY], [objcopy], [objcopy])
AC_SUBST([MAJOR_VERSION], [${PACKAGE_VERSION%%.*}])
AC_SUBST([LIBRARY_VERSION], [$(echo "$PACKAGE_VERSION" | tr . :)])
m4_ifndef([PKG_PROG_PKG_CONFIG],
    [m4_fatal([pkg-config is missing: install pkg-config, then run autoreconf -i again])])
PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"], [AC_MSG_ERROR([pkg-config is missing: install pkg-config])])

AC_CHECK_SIZEOF([void *])
AS_IF([test "$ac_cv_sizeof_void_p" != 8], [AC_MSG_ERROR([fabsync needs a 64-bit system])])

dnl FABSYNC_REQUIRE(PREFIX, MODULE, DEBIAN_PACKAGE, FEDORA_PACKAGE)
dnl Their headers count as the system's: they are not ours to warn about.
AC_DEFUN([FABSYNC_REQUIRE], [PKG_CHECK_MODULES([$1], [$2],
    [$1_CFLAGS=$(echo " $$1_CFLAGS" | sed 's/ -I/ -isystem /g')],
    [AC_MSG_ERROR([$2 is missing: install $3 (Debian, Ubuntu) or $4 (Fedora, RHEL)])])])

dnl libfabric is loaded at run time, so only its headers are used here.
FABSYNC_REQUIRE([FABRIC], [libfabric >= 1.11], [libfabric-dev], [libfabric-devel])
FABSYNC_REQUIRE([XXHASH], [libxxhash >= 0.8.0], [libxxhash-dev], [xxhash-devel])
FABSYNC_REQUIRE([LZ4], [liblz4 >= 1.8], [liblz4-dev], [lz4-devel])
FABSYNC_REQUIRE([OPENSSL], [openssl >= 3.0], [libssl-dev], [openssl-devel])
FABSYNC_REQUIRE([HWLOC], [hwloc >= 2.1], [libhwloc-dev], [hwloc-devel])
FABSYNC_REQUIRE([CJSON], [libcjson >= 1.7.13], [libcjson-dev], [cjson-devel])

AC_DEFUN([FABSYNC_CHECK_XXHASH_DISPATCH], [
    AC_MSG_CHECKING([for xxHash's vector dispatch])
    saved_CFLAGS=$CFLAGS saved_LIBS=$LIBS
    CFLAGS="$CFLAGS $XXHASH_CFLAGS" LIBS="$XXHASH_LIBS $LIBS"
    AC_LINK_IFELSE(
        [AC_LANG_PROGRAM([[#include <xxh_x86dispatch.h>]], [[XXH3_64bits_dispatch("", 0);]])],
        [have_dispatch=yes XXHASH_CFLAGS="$XXHASH_CFLAGS -DHAVE_XXH_DISPATCH"], [have_dispatch=no])
    CFLAGS=$saved_CFLAGS LIBS=$saved_LIBS
    AC_MSG_RESULT([$have_dispatch])])

AS_CASE([$host_os],
    [mingw*], [
        PLATFORM=windows
        PLATFORM_CPPFLAGS="-D_WIN32_WINNT=0x0A00 -DWIN32_LEAN_AND_MEAN -D__USE_MINGW_ANSI_STDIO=1"
        PLATFORM_LIBS="-lws2_32 -liphlpapi -lbcrypt -ladvapi32"
        dnl Compiled in, so that there is no other DLL to ship.
        XXHASH_CFLAGS="$XXHASH_CFLAGS -DXXH_INLINE_ALL"
        XXHASH_LIBS=],
    [
        PLATFORM=posix
        PLATFORM_CPPFLAGS=-D_GNU_SOURCE
        THREAD_FLAGS=-pthread
        AC_SEARCH_LIBS([dlopen], [dl])
        dnl Only some builds of libxxhash, and only for x86, choose their vectors at run time.
        FABSYNC_CHECK_XXHASH_DISPATCH])
AC_SUBST([PLATFORM])
AC_SUBST([PLATFORM_CPPFLAGS])
AC_SUBST([PLATFORM_LIBS])
AC_SUBST([THREAD_FLAGS])
AM_CONDITIONAL([WINDOWS], [test "$PLATFORM" = windows])
AM_CONDITIONAL([CROSS_COMPILING], [test "$cross_compiling" = yes || test "$build" != "$host"])

AC_SUBST([PRIVATE_LIBS],
    [$(echo $XXHASH_LIBS $LZ4_LIBS $OPENSSL_LIBS $HWLOC_LIBS $LIBS $PLATFORM_LIBS $THREAD_FLAGS)])

AS_IF([test "$PLATFORM:$enable_shared" = windows:yes], [PRIVATE_LIBS=])

dnl The static library is made from the shared one's objects, so libtool need not compile twice.
AS_IF([test "$PLATFORM:$enable_static" = posix:yes], [static_library=yes])
AM_CONDITIONAL([STATIC_LIBRARY], [test "$static_library" = yes])
AS_IF([test "$enable_shared" = yes], [enable_static=no])
dnl With link-time optimisation, GCC would join them into bytecode, where no name can be hidden.
AS_CASE([$CFLAGS], [*-flto*], [AC_CHECK_DECL([__clang__], [],
    [AC_SUBST([PARTIAL_LINK_FLAGS], [-flinker-output=nolto-rel])])])

dnl libfuse is loaded at run time too, and only by the tool's mount command.
AS_IF([test "$PLATFORM" = posix], [PKG_CHECK_MODULES([FUSE], [fuse3 >= 3.2],
    [have_fuse=yes FUSE_CFLAGS=$(echo " $FUSE_CFLAGS" | sed 's/ -I/ -isystem /g')],
    [AC_MSG_WARN([fuse3 is missing, so fabsync mount will not work: install libfuse3-dev])])])
AM_CONDITIONAL([HAVE_FUSE], [test "$have_fuse" = yes])

AC_ARG_WITH([systemdunitdir],
    [AS_HELP_STRING([--with-systemdunitdir=DIR], [for the unit @<:@PREFIX/lib/systemd/system@:>@])],
    [], [with_systemdunitdir='${prefix}/lib/systemd/system'])
AC_SUBST([systemdunitdir], [$with_systemdunitdir])
AM_CONDITIONAL([SYSTEMD_UNIT], [test "$PLATFORM" = posix && test "$systemdunitdir" != no])

PKG_CHECK_MODULES([CRITERION], [criterion >= 2.4], [have_criterion=yes], [have_criterion=no
    AS_IF([test "$cross_compiling" != yes],
        [AC_MSG_WARN([Criterion is missing, so make check will fail: install libcriterion-dev])])])
AM_CONDITIONAL([HAVE_CRITERION], [test "$have_criterion" = yes])

WARNINGS="-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wformat=2 -Wundef -Wvla -Wwrite-strings"
WARNINGS="$WARNINGS -Wstrict-prototypes -Wmissing-prototypes -Wno-missing-field-initializers"
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

AC_CONFIG_FILES([Makefile lib/fabsync.pc
    packaging/cmake/fabsync-config.cmake packaging/cmake/fabsync-config-version.cmake])
AC_OUTPUT
