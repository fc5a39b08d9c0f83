/* ar archives, in the GNU and the BSD dialect. libarchive reads them only in sequence, which would mean
 * copying each member before its sections could be found. */
#include <string.h>

#include "inspect/formats.h"

enum {
	HEADER_BYTES = 60,
	NAME_BYTES = 16,
	SIZE_OFFSET = 48,
	SIZE_BYTES = 10,
	LONGEST_NAME = 255,
};

static bool parse_number(const char *text, size_t size, uint64_t *number, GError **error)
{
	g_autofree char *digits = g_strndup(text, size);
	guint64 value;

	if (!g_ascii_string_to_unsigned(g_strstrip(digits), 10, 0, G_MAXUINT64, &value, NULL))
		return error_set(error, ERROR_INPUT, "the header of an archive member has a bad number");
	*number = value;
	return true;
}

/* A BSD name comes before the data, so `member` may shrink. */
static bool read_name(const char *header, Span long_names, Span *member, char *name, GError **error)
{
	uint64_t number;
	Span text;

	if (header[0] == '/') {
		if (!parse_number(header + 1, NAME_BYTES - 1, &number, error) ||
		    !span_read_string(long_names, number, name, LONGEST_NAME + 1, "a member's name", error))
			return false;
	} else if (strncmp(header, "#1/", 3) == 0 && g_ascii_isdigit(header[3])) {
		if (!parse_number(header + 3, NAME_BYTES - 3, &number, error) ||
		    !span_slice(*member, 0, number, &text, "a member's name", error) ||
		    !span_read_string(text, 0, name, LONGEST_NAME + 1, "a member's name", error))
			return false;
		*member = span_rest(*member, number);
	} else {
		memcpy(name, header, NAME_BYTES);
		name[NAME_BYTES] = '\0';
	}
	name[strcspn(name, "\n")] = '\0';
	if (g_str_has_suffix(g_strchomp(name), "/"))
		name[strlen(name) - 1] = '\0';
	return true;
}

bool ar_each(Span archive, ArVisitor *visit, void *data, GError **error)
{
	char header[HEADER_BYTES], name[LONGEST_NAME + 1];
	Span long_names = { 0 }, member;
	uint64_t size;

	for (uint64_t offset = strlen(AR_MAGIC); offset < archive.size;
	     offset += HEADER_BYTES + size + size % 2) {
		if (!span_read(archive, offset, header, sizeof(header), "the header of an archive member",
			       error))
			return false;
		if (memcmp(header + HEADER_BYTES - 2, "`\n", 2) != 0)
			return error_set(error, ERROR_INPUT, "the header of an archive member is corrupt");
		if (!parse_number(header + SIZE_OFFSET, SIZE_BYTES, &size, error) ||
		    !span_slice(archive, offset + HEADER_BYTES, size, &member, "an archive member", error))
			return false;
		if (header[0] == '/' && header[1] == '/')
			long_names = member;
		if (header[0] == '/' && !g_ascii_isdigit(header[1]))
			continue;
		if (!read_name(header, long_names, &member, name, error) || !visit(data, member, name, error))
			return false;
	}
	return true;
}
