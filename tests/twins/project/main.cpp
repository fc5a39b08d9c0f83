#include <cstdio>
#include <initializer_list>

extern "C" double area(int sides, double length);

int main(int argc, char **)
{
	for (int sides : { 3, 4, 6 })
		std::printf("%g\n", area(sides, argc));
}
