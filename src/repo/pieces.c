#include "repo/pieces.h"

#include <fcntl.h>
#include <string.h>
#include <zlib.h>

#include "base/allotment.h"
#include "base/files.h"
#include "inspect/span.h"

/* gzip's magic, deflate, no flags, no time, Unix */
#define GZIP_START "\x1f\x8b\x08\0\0\0\0\0\0\x03"
/* The last block of the stream: one that is stored, and so can be read as it is, with 16 bytes. */
#define LOCATOR_BLOCK "\x01\x10\0\xef\xff"
#define LOCATOR_MAGIC "pf-index"

enum {
	PIECE_BYTES = 512 * 1024, /* unpacked; a piece ends with the package that passes this */
	UNPACKED_LIMIT = 512 * 1024 * 1024,
	START_BYTES = sizeof(GZIP_START) - 1,
	LOCATOR_BYTES = 16, /* the magic, and the index's size and packed size */
	END_BYTES = sizeof(LOCATOR_BLOCK) - 1 + LOCATOR_BYTES + 8, /* with gzip's CRC-32 and size */
	ROW_BYTES = 16, /* packed size, size, CRC-32 and the bytes of hashes, which follow */
	TAR_BLOCK_BYTES = 512,
	TAR_END_BYTES = 2 * TAR_BLOCK_BYTES,
	BACKLOG_LIMIT = 64,
};

typedef struct {
	GByteArray *plain; /* until it is packed */
	GBytes *packed;
	uint32_t size, crc;
	GByteArray *hashes; /* two bytes for each name */

} Piece;

struct Pieces {
	GPtrArray *list;
	Piece *open;
	GThreadPool *packers; /* only once a piece is full */
};

static void put_number(GByteArray *bytes, uint32_t number, guint size)
{
	number = GUINT32_TO_LE(number);
	g_byte_array_append(bytes, (const guint8 *)&number, size);
}

static uint16_t hash_name(const char *name)
{
	return (uint16_t)crc32_z(0, (const Bytef *)name, strlen(name));
}

static Piece *piece_new(void)
{
	Piece *piece = g_new0(Piece, 1);

	piece->plain = g_byte_array_new();
	piece->hashes = g_byte_array_new();
	return piece;
}

static void piece_free(Piece *piece)
{
	g_clear_pointer(&piece->plain, g_byte_array_unref);
	g_bytes_unref(piece->packed);
	g_byte_array_unref(piece->hashes);
	g_free(piece);
}

static void piece_pack(void *data, void *unused G_GNUC_UNUSED)
{
	Piece *piece = data;
	z_stream stream = { .next_in = piece->plain->data, .avail_in = piece->plain->len };

	if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY) !=
	    Z_OK)
		g_error("zlib is out of memory");
	/* The bound is for a stream that ends, and a flush takes a few bytes more. */
	stream.avail_out = deflateBound(&stream, piece->plain->len) + 16;
	Bytef *packed = stream.next_out = g_malloc(stream.avail_out);
	deflate(&stream, Z_FULL_FLUSH);
	piece->packed = g_bytes_new_take(g_realloc(packed, stream.total_out), stream.total_out);
	deflateEnd(&stream);
	piece->size = piece->plain->len;
	piece->crc = crc32_z(0, piece->plain->data, piece->size);
	g_clear_pointer(&piece->plain, g_byte_array_unref);
}

static bool piece_unpack(const Piece *piece, GByteArray *into)
{
	guint start = into->len;

	if (!piece->size || piece->size > UNPACKED_LIMIT - start)
		return false;
	g_byte_array_set_size(into, start + piece->size);

	z_stream stream = { .next_in = (Bytef *)g_bytes_get_data(piece->packed, NULL),
			    .avail_in = g_bytes_get_size(piece->packed),
			    .next_out = into->data + start,
			    .avail_out = piece->size };
	bool is_whole = inflateInit2(&stream, -MAX_WBITS) == Z_OK && inflate(&stream, Z_SYNC_FLUSH) == Z_OK &&
			!stream.avail_out;

	inflateEnd(&stream);
	return is_whole;
}

Pieces *pieces_new(void)
{
	Pieces *pieces = g_new0(Pieces, 1);

	pieces->list = g_ptr_array_new_with_free_func((GDestroyNotify)piece_free);
	pieces->open = piece_new();
	return pieces;
}

static void await_packers(Pieces *pieces)
{
	if (pieces->packers)
		g_thread_pool_free(g_steal_pointer(&pieces->packers), false, true);
}

void pieces_free(Pieces *pieces)
{
	await_packers(pieces);
	piece_free(pieces->open);
	g_ptr_array_unref(pieces->list);
	g_free(pieces);
}

/* Unpacks the last piece, and sets where it starts. */
static GByteArray *unpack_index(GBytes *file, size_t *start)
{
	size_t size;
	const uint8_t *bytes = g_bytes_get_data(file, &size);

	if (size < START_BYTES + END_BYTES || memcmp(bytes, GZIP_START, START_BYTES) != 0)
		return NULL;

	const uint8_t *locator = bytes + size - END_BYTES + sizeof(LOCATOR_BLOCK) - 1;
	size_t packed_size = bytes_little(locator + 12, 4);
	if (memcmp(locator, LOCATOR_MAGIC, strlen(LOCATOR_MAGIC)) != 0 ||
	    packed_size > size - START_BYTES - END_BYTES)
		return NULL;
	*start = size - END_BYTES - packed_size;

	g_autoptr(GBytes) packed = g_bytes_new_from_bytes(file, *start, packed_size);
	g_autoptr(GByteArray) index = g_byte_array_new();
	return piece_unpack(&(Piece){ .packed = packed, .size = bytes_little(locator + 8, 4) }, index)
		       ? g_steal_pointer(&index)
		       : NULL;
}

static GPtrArray *read_index(GBytes *file)
{
	g_autoptr(GPtrArray) list = g_ptr_array_new_with_free_func((GDestroyNotify)piece_free);
	size_t end, offset = START_BYTES;
	g_autoptr(GByteArray) index = unpack_index(file, &end);

	if (!index)
		return NULL;
	for (size_t at = TAR_END_BYTES; offset < end;) {
		if (at + ROW_BYTES > index->len)
			return NULL;

		const uint8_t *row = index->data + at;
		size_t packed = bytes_little(row, 4), hashes = bytes_little(row + 12, 4);

		at += ROW_BYTES;
		if (hashes > index->len - at || hashes % 2 || packed > end - offset)
			return NULL;

		Piece *piece = piece_new();
		piece->packed = g_bytes_new_from_bytes(file, offset, packed);
		piece->size = bytes_little(row + 4, 4);
		piece->crc = bytes_little(row + 8, 4);
		g_byte_array_append(piece->hashes, row + ROW_BYTES, hashes);
		g_ptr_array_add(list, piece);
		offset += packed;
		at += hashes;
	}
	return g_steal_pointer(&list);
}

GBytes *pieces_take_over(Pieces *pieces, const char *path, GHashTable *names)
{
	g_autoptr(GMappedFile) mapped = g_mapped_file_new(path, false, NULL);
	g_autoptr(GBytes) file = mapped ? g_mapped_file_get_bytes(mapped) : NULL;
	g_autoptr(GPtrArray) old = file ? read_index(file) : NULL;
	g_autoptr(GByteArray) unpacked = g_byte_array_new();
	g_autofree bool *is_named = g_new0(bool, G_MAXUINT16 + 1);
	GHashTableIter each;
	void *name;

	if (!old)
		return NULL;
	for (g_hash_table_iter_init(&each, names); g_hash_table_iter_next(&each, &name, NULL);)
		is_named[hash_name(name)] = true;
	for (guint i = old->len; i-- > 0;) {
		const Piece *piece = old->pdata[i];
		bool changes = piece->size < PIECE_BYTES / 2; /* small ones are joined */

		for (guint k = 0; k < piece->hashes->len; k += 2)
			changes |= is_named[bytes_little(piece->hashes->data + k, 2)];
		if (changes &&
		    !(piece_unpack(piece, unpacked) &&
		      crc32_z(0, unpacked->data + unpacked->len - piece->size, piece->size) == piece->crc))
			return NULL;
		if (changes)
			g_ptr_array_remove_index(old, i);
	}
	g_ptr_array_extend_and_steal(pieces->list, g_steal_pointer(&old));
	return g_byte_array_free_to_bytes(g_steal_pointer(&unpacked));
}

static void close_piece(Pieces *pieces)
{
	Piece *piece = pieces->open;

	pieces->open = piece_new();
	g_ptr_array_add(pieces->list, piece);
	if (pieces->packers && g_thread_pool_unprocessed(pieces->packers) < BACKLOG_LIMIT)
		g_thread_pool_push(pieces->packers, piece, NULL);
	else
		piece_pack(piece, NULL);
}

void pieces_begin_member(Pieces *pieces, const char *name)
{
	const GByteArray *hashes = pieces->open->hashes;
	uint16_t hash = hash_name(name);

	/* pacman wants a package's members in a row. */
	if (hashes->len && bytes_little(hashes->data + hashes->len - 2, 2) == hash)
		return;
	if (pieces->open->plain->len >= PIECE_BYTES) {
		if (!pieces->packers)
			pieces->packers = g_thread_pool_new(piece_pack, NULL,
							    (int)MIN(allotment_processors(), 8), true, NULL);
		close_piece(pieces);
	}
	put_number(pieces->open->hashes, hash, 2);
}

void pieces_append(Pieces *pieces, const void *data, size_t size)
{
	g_byte_array_append(pieces->open->plain, data, size);
}

/* The last piece: the end of the tar archive, and behind it, where no reader looks, a row for each piece. */
static const Piece *add_index(Pieces *pieces)
{
	static const char zeros[TAR_END_BYTES];
	Piece *index = pieces->open;

	pieces_append(pieces, zeros, TAR_END_BYTES);
	for (guint i = 0; i < pieces->list->len; i++) {
		const Piece *piece = pieces->list->pdata[i];

		put_number(index->plain, g_bytes_get_size(piece->packed), 4);
		put_number(index->plain, piece->size, 4);
		put_number(index->plain, piece->crc, 4);
		put_number(index->plain, piece->hashes->len, 4);
		pieces_append(pieces, piece->hashes->data, piece->hashes->len);
	}
	pieces_append(pieces, zeros, TAR_BLOCK_BYTES - (index->plain->len + LOCATOR_BYTES) % TAR_BLOCK_BYTES);
	close_piece(pieces);
	return index;
}

bool pieces_save(Pieces *pieces, const char *path, GError **error)
{
	if (pieces->open->plain->len)
		close_piece(pieces);
	await_packers(pieces);

	const Piece *index = add_index(pieces);
	g_autoptr(GByteArray) end = g_byte_array_new();
	g_auto(Fd) fd = file_open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644, error);
	uint32_t crc = 0, size = LOCATOR_BYTES;

	if (fd < 0)
		return false;
	bool ok = fd_write_all(fd, GZIP_START, START_BYTES);
	for (guint i = 0; ok && i < pieces->list->len; i++) {
		const Piece *piece = pieces->list->pdata[i];

		ok = fd_write_all(fd, g_bytes_get_data(piece->packed, NULL), g_bytes_get_size(piece->packed));
		crc = crc32_combine(crc, piece->crc, piece->size);
		size += piece->size;
	}
	g_byte_array_append(end, (const guint8 *)LOCATOR_BLOCK LOCATOR_MAGIC,
			    sizeof(LOCATOR_BLOCK LOCATOR_MAGIC) - 1);
	put_number(end, index->size, 4);
	put_number(end, g_bytes_get_size(index->packed), 4);
	put_number(end, crc32_z(crc, end->data + end->len - LOCATOR_BYTES, LOCATOR_BYTES), 4);
	put_number(end, size, 4);
	return (ok && fd_write_all(fd, end->data, end->len)) ||
	       error_set_errno(error, ERROR_HOST, "cannot write %s", path);
}
