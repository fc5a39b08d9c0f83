// Templates, exceptions and virtual calls, with the C++ library's headers that are quickest to read.
#include <cstddef>
#include <exception>
#include <initializer_list>
#include <typeinfo>

struct Fault : std::exception {
	const char *what() const noexcept override { return typeid(*this).name(); }
};

template <typename T> T total(std::initializer_list<T> items)
{
	static T sum = items.size();

	for (T item : items)
		sum += item;
	if (sum < 0)
		throw Fault();
	return sum;
}

long checked(int count)
try {
	return total({ count, 2 }) + total({ 0.5, 1.0 * count });
} catch (const std::exception &fault) {
	return fault.what()[0];
}
