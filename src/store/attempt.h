/* One request for one URL, which adds to a partial download. For download.c, which decides what to try. */
#pragma once

#include <curl/curl.h>

#include "store/download.h"
#include "store/partial.h"

typedef enum {
	ATTEMPT_COMPLETE,
	ATTEMPT_UNCHANGED,   /* the server still has the remembered file */
	ATTEMPT_BROKEN,	     /* the link or the server failed; that may pass */
	ATTEMPT_REFUSED,     /* this URL will not give the file */
	ATTEMPT_TOO_LONG,    /* it sent more than the file's size */
	ATTEMPT_NO_RESUME,   /* it does not continue what we have */
	ATTEMPT_LOCAL_FAULT, /* our disk failed, so no other URL will help */
} AttemptResult;

typedef struct {
	CURL *handle;
	const Download *download;
	const char *url;
	Partial *partial;
	int64_t offset;	   /* how many bytes come from earlier attempts */
	int64_t total;	   /* the file's size, or 0 if unknown */
	gint64 last_heard; /* monotonic time */
	bool has_body;
	bool is_gone;	       /* the server has no such file */
	char *edition;	       /* an alias for exactly what the server has now, or NULL */
	char *remembered;      /* the digest that it stands for */
	AttemptResult verdict; /* why we ended it ourselves, if we did */
	GError *fault;
	struct curl_slist *headers;
	char complaint[CURL_ERROR_SIZE];
} UrlAttempt;

/* The caller adds `handle` to a multi handle, and removes it before attempt_free(). */
UrlAttempt *attempt_new(const Download *download, const char *url, Partial *partial);
void attempt_free(UrlAttempt *attempt);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(UrlAttempt, attempt_free)

/* Reads libcurl's result. All but ATTEMPT_COMPLETE set `fault`. */
AttemptResult attempt_end(UrlAttempt *attempt, CURLcode code);
