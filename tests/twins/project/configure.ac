AC_INIT([shapes], [1])
AM_INIT_AUTOMAKE([foreign])
LT_INIT
AC_PROG_CXX
AC_CHECK_SIZEOF([long double])
AC_SEARCH_LIBS([tan], [m])
AC_DEFINE_UNQUOTED([BUILT_ON], ["$build $ac_cv_sizeof_long_double"], [The build machine])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
