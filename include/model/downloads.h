/* The fields of a request to a host with `Downloads = driver`. store/errands.h says how such a job downloads.
 */
#pragma once

#include "base/field.h"
#include "model/options.h"

OBJECT_FIELD(request_downloads, "downloads");
FLAG_FIELD(request_sends_errands, "downloads", "by_driver");
OBJECT_FIELD(request_answers, "downloads", "answers"); /* to errands; dropped when a build has ended */
FLAG_FIELD(request_gathers, "downloads",
	   "gathers"); /* a describe job that sends all the errands of a build */

/* Whether the job's host may talk to servers itself. */
static inline bool request_may_download(const json_t *request)
{
	g_auto(Options) options = options_resolve(request);

	return !options.offline && !request_sends_errands(request);
}
