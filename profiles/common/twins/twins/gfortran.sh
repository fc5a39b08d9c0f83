#!/bin/bash
# shellcheck source-path=SCRIPTDIR
. "${0%/*}/probe.sh"

cat >corpus.F90 <<'END'
#include <linux/limits.h>
module corpus
  use iso_c_binding
  use ieee_arithmetic
contains
  real(c_long_double) function mix(values)
    real(c_double), intent(in) :: values(:)
    mix = sum(sin(values)) * 0.1_c_long_double + PATH_MAX
    if (ieee_is_nan(values(1))) write (*, '(f8.3)') exp(1.5d0)
  end function
end module
END
topic the predefined macros
gfortran -E -dM corpus.F90 | sort
topic the objects and modules
gfortran -O2 -g -fPIC -MD -c corpus.F90
files corpus.o corpus.mod corpus.d
