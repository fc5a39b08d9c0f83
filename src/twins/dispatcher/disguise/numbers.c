/* Where the host's processor computes otherwise than the target's. */
#undef _FORTIFY_SOURCE /* it defines printf() as an inline function */

#include <ctype.h>
#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "disguise.h"

/* libm's last bit depends on the processor in these. The interpreters' probes compare the others. */
/* NOLINTBEGIN(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name) */
#define INEXACT(name, parameters, arguments)                                                                 \
	EXPORTED double name parameters                                                                      \
	{                                                                                                    \
		disguise_interpreter_falls_short("round like the target's", #name);                          \
		return NEXT(name) arguments;                                                                 \
	}

/* clang-format off */
INEXACT(cbrt, (double x), (x))
INEXACT(erf, (double x), (x))
INEXACT(erfc, (double x), (x))
INEXACT(exp2, (double x), (x))
INEXACT(hypot, (double x, double y), (x, y))
INEXACT(lgamma, (double x), (x))
INEXACT(tgamma, (double x), (x))
INEXACT(j0, (double x), (x))
INEXACT(j1, (double x), (x))
INEXACT(jn, (int n, double x), (n, x))
INEXACT(y0, (double x), (x))
INEXACT(y1, (double x), (x))
INEXACT(yn, (int n, double x), (n, x))
/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name) */

/* bash's printf reads each number with strtold() and prints it at once, with a format of one conversion.
 * The target's long double is IEEE's binary128, which x86's glibc has as _Float128. bash's probe keeps the
 * twin from a target that has another. */
#if LDBL_MANT_DIG == 64 && __HAVE_FLOAT128

int __printf_chk(int level, const char *format, ...);
int __vprintf_chk(int level, const char *format, va_list arguments);
int __vsnprintf_chk(char *text, size_t size, int level, size_t room, const char *format, va_list arguments);

static struct {
	bool is_unprinted;
	_Float128 value;
} last_read;

typedef struct {
	char sign; /* for a number that has none: '+', ' ' or 0 */
	bool is_left, has_zeros;
	int width, precision; /* the precision is negative if there is none */
	char letter;
} Conversion;

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved ones */

EXPORTED long double strtold(const char *text, char **end)
{
	if (!&shell_builtins)
		return strtof64x(text, end);
	last_read.value = strtof128(text, end);
	last_read.is_unprinted = true;
	return last_read.value;
}

static bool prints_last_read(const char *format)
{
	size_t length = last_read.is_unprinted ? strlen(format) : 0;

	return length > 2 && format[0] == '%' && format[length - 2] == 'L';
}

static int read_count(const char **format, va_list arguments)
{
	if (**format != '*')
		return strtol(*format, (char **)format, 10);
	++*format;
	return va_arg(arguments, int);
}

static Conversion read_conversion(const char *format, va_list arguments)
{
	Conversion conversion = { .precision = -1, .letter = format[strlen(format) - 1] };
	const char *at = format + 1;

	for (; strchr("-+ 0#'", *at); at++) {
		conversion.is_left |= *at == '-';
		conversion.has_zeros |= *at == '0';
		if (*at == '+' || (*at == ' ' && !conversion.sign))
			conversion.sign = *at;
		if (*at == '#' || (*at == '\'' && *localeconv()->thousands_sep))
			disguise_fall_short("print a long double as", format);
	}
	conversion.width = read_count(&at, arguments);
	conversion.is_left |= conversion.width < 0;
	conversion.width = abs(conversion.width);
	if (*at++ == '.')
		conversion.precision = read_count(&at, arguments);
	return conversion;
}

/* strfromf128() takes a precision, but no flags and no width. */
static char *new_number(const Conversion *conversion)
{
	char format[32];

	if (conversion->precision < 0)
		snprintf(format, sizeof(format), "%%%c", conversion->letter);
	else
		snprintf(format, sizeof(format), "%%.%d%c", conversion->precision, conversion->letter);
	size_t size = strfromf128(NULL, 0, format, last_read.value) + 1;
	char *number = malloc(size + 1);
	if (!number)
		abort();
	number[0] = conversion->sign;
	strfromf128(number + (conversion->sign && !__builtin_signbit(last_read.value)), size, format,
		    last_read.value);
	return number;
}

static char *new_field(const char *format, va_list arguments)
{
	Conversion conversion = read_conversion(format, arguments);
	char *number = new_number(&conversion);
	size_t length = strlen(number), head = 0;
	size_t padding = (size_t)conversion.width > length ? conversion.width - length : 0;
	char *field = calloc(length + padding + 1, 1);
	char filler = ' ';

	if (!field)
		abort();
	if (conversion.is_left) {
		head = length;
	} else if (conversion.has_zeros && __builtin_isfinite(last_read.value)) {
		filler = '0';
		head = strspn(number, "+- ") + (tolower(conversion.letter) == 'a' ? strlen("0x") : 0);
	}
	memcpy(field, number, head);
	memset(field + head, filler, padding);
	memcpy(field + head + padding, number + head, length - head);
	free(number);
	return field;
}

EXPORTED int __printf_chk(int level, const char *format, ...)
{
	va_list arguments;
	int length;

	va_start(arguments, format);
	if (prints_last_read(format)) {
		char *field = new_field(format, arguments);
		length = fputs(field, stdout) < 0 ? -1 : (int)strlen(field);
		last_read.is_unprinted = false;
		free(field);
	} else {
		length = __vprintf_chk(level, format, arguments);
	}
	va_end(arguments);
	return length;
}

/* For printf -v, which comes back with more room if the text did not fit. */
EXPORTED int __vsnprintf_chk(char *text, size_t size, int level, size_t room, const char *format,
			     va_list arguments)
{
	static __typeof__(__vsnprintf_chk) *_Atomic next;

	if (!next)
		next = NEXT(__vsnprintf_chk);
	if (!prints_last_read(format))
		return next(text, size, level, room, format, arguments);
	char *field = new_field(format, arguments);
	int length = snprintf(text, size, "%s", field);
	last_read.is_unprinted = (size_t)length >= size;
	free(field);
	return length;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
#endif
