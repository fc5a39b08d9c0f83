// Stencils of one radius for several types. A new architecture has no HIP headers yet, so this declares
// what it needs.
#include <cstddef>
#include <cstdint>
#include <type_traits>

struct dim3 {
	unsigned x, y, z;
};

extern "C" int hipLaunchKernel(const void *kernel, dim3 blocks, dim3 threads, void **arguments,
			       std::size_t shared_bytes, void *stream);

template <int Radius, typename T> __attribute__((global)) void stencil(const T *in, T *out, const T *weights)
{
	using Sum = std::conditional_t<std::is_integral<T>::value, std::int64_t, T>;
	unsigned i = __builtin_amdgcn_workgroup_id_x() * 256 + __builtin_amdgcn_workitem_id_x();
	Sum sum = 0;

#pragma unroll
	for (int offset = 0; offset <= 2 * Radius; offset++)
		sum += Sum(in[i + offset]) * weights[offset];
	out[i] = T(sum);
}

template <int Radius, typename T> int launch(const T *in, T *out, const T *weights, unsigned blocks)
{
	void *arguments[] = { &in, &out, &weights };

	return hipLaunchKernel((const void *)stencil<Radius, T>, { blocks, 1, 1 }, { 256, 1, 1 }, arguments, 0,
			       nullptr);
}

template int launch<RADIUS>(const float *, float *, const float *, unsigned);
template int launch<RADIUS>(const double *, double *, const double *, unsigned);
template int launch<RADIUS>(const std::int16_t *, std::int16_t *, const std::int16_t *, unsigned);
template int launch<RADIUS>(const std::int32_t *, std::int32_t *, const std::int32_t *, unsigned);
