// A kernel that needs no HIP headers.
template <int Steps> __attribute__((device)) float power(float base)
{
	float result = 1;

	for (int i = 0; i < Steps; i++)
		result *= base + sizeof(long double);
	return result;
}

__attribute__((global)) void scale(float *values, const char *signs)
{
	unsigned i = __builtin_amdgcn_workitem_id_x();

	values[i] = signs[i] < 0 ? power<3>(values[i]) : __builtin_sqrtf(values[i]);
}
