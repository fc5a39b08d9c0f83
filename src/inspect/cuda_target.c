#include "inspect/cuda_target.h"

#include <string.h>

bool cuda_target_parse(const char *id, CudaTarget *target)
{
	bool is_ptx = g_str_has_prefix(id, "compute_");

	if (!is_ptx && !g_str_has_prefix(id, "sm_"))
		return false;
	const char *number = strchr(id, '_') + 1;
	size_t digits = strspn(number, "0123456789");
	const char *suffix = number + digits;
	if (digits < 2 || digits > 3 || *number == '0' || (*suffix && (!strchr("af", *suffix) || suffix[1])))
		return false;
	*target = (CudaTarget){ is_ptx, (unsigned)g_ascii_strtoull(number, NULL, 10), *suffix };
	return true;
}

char *cuda_target_format(const CudaTarget *target)
{
	return g_strdup_printf("%s_%u%.1s", target->is_ptx ? "compute" : "sm", target->version,
			       &target->suffix);
}

/* Machine code runs on later GPUs of its major version, and plain PTX on all later ones. */
static bool runs_on(const CudaTarget *code, unsigned gpu)
{
	if (code->suffix == 'a')
		return code->version == gpu;
	return code->version <= gpu && (code->version / 10 == gpu / 10 || (code->is_ptx && !code->suffix));
}

Verdict cuda_target_judge(const CudaTarget *wanted, const char *const *present)
{
	Verdict best = VERDICT_MISSING;
	CudaTarget code;

	for (const char *const *id = present; *id; id++) {
		if (!cuda_target_parse(*id, &code) || !runs_on(&code, wanted->version))
			continue;
		/* PTX is asked for to serve GPUs that are yet to come. */
		if (wanted->is_ptx ? code.is_ptx && !code.suffix : !code.is_ptx)
			return VERDICT_COVERED;
		if (!wanted->is_ptx)
			best = VERDICT_PTX;
	}
	return best;
}
