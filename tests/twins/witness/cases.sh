#!/bin/bash
# usage: cases.sh NAME     Each case is a way in which a twin could show, or change what a build makes.
# shellcheck disable=SC2016,SC2317

machine_of() {
	readelf -h "$1" | grep -e Machine -e Flags
	sha256sum "$1"
}

case_host_names() {
	uname -m
	echo "$HOSTTYPE $MACHTYPE ${BASH_VERSINFO[5]}"
	sh -c 'echo $HOSTTYPE'
	HOSTTYPE=mine bash -c 'printenv HOSTTYPE'
	echo 'all:; @echo $(MAKE_HOST) $(origin MAKE_HOST)' | make -f -
	make --version | sed -n 2p
	bash --version | sed -n 1p
}

case_environment() {
	echo 'all:; @bash -c env' | make -j1 -f - | grep -v ^PKGFERRY_TWINS= | sort
	readlink /proc/self/exe
	(exec -a alias bash -c 'echo $0')
}

case_cmake() {
	cat >CMakeLists.txt <<-'END'
		cmake_minimum_required(VERSION 3.20)
		project(host NONE)
		cmake_host_system_information(RESULT platform QUERY OS_PLATFORM)
		message("${CMAKE_HOST_SYSTEM_PROCESSOR} ${platform} ${CMAKE_CROSSCOMPILING} ${CMAKE_COMMAND} ${CMAKE_ROOT}")
	END
	cmake . >/dev/null
}

case_processor() {
	sed -n '/^isa/{p;q}' </proc/cpuinfo
	[[ $(cat /proc/cpuinfo - </proc/cpuinfo) != *sse2* ]]
	[[ $(grep -c ^processor </proc/cpuinfo) == "$(getconf _NPROCESSORS_ONLN)" ]]
	[[ ! -e /sys/devices/system/cpu/modalias && -e /sys/devices/system/cpu/cpu0/topology/core_id ]]
	cat >query.cmake <<-'END'
		cmake_host_system_information(RESULT found QUERY HAS_SSE2 HAS_MMX IS_64BIT)
		message("${found}")
	END
	cmake -P query.cmake
}

case_long_double() {
	local text
	printf '%.1f %.25f|%+012.3e|%-8g|%*.*f|%a\n' 0.15 0.1 1234.5 1e-5 7 2 -2.675 1
	printf -v text '%.80Lf' 0.1 && echo "$text"
	env printf '%.1f %.25f\n' 0.15 0.1
	seq -f %.25f 0.1 0.1 0.2
	seq -1 18446744073709551617 36893488147419103233
	printf '%s\n' 1.00000000000000000000002 1.00000000000000000000001 | sort -sg
	printf '%s\n' 'a 1.00000000000000000000002' 'b 1.00000000000000000000001' | sort -s -k2,2g
	awk 'BEGIN { printf "%.25f %d %s\n", 0.1, 2^53, exp(1) }'
}

case_make_libraries() {
	echo 'int main(void) { return 0; }' >prog.c
	printf 'prog: prog.o -lm\n\t$(CC) -o $@ $^\n' | make -f -
	machine_of prog
}

case_precompiled_headers() {
	echo 'static inline int seven(void) { return 7; }' >a.h
	printf '#include "a.h"\nint main(void) { return seven(); }\n' >a.c
	gcc a.h
	# Only the target's own compiler tells whether the header is the target's.
	PKGFERRY_TWINS=off gcc -Werror=invalid-pch -H -fsyntax-only a.c
	echo '#error the precompiled header was not used' >a.h
	gcc -pipe -c a.c
	machine_of a.o
	printf 'export module seven;\nexport int seven() { return 7; }\n' >seven.cpp
	printf 'import seven;\nint main() { return seven(); }\n' >user.cpp
	g++ -fmodules-ts -c seven.cpp
	PKGFERRY_TWINS=off g++ -fmodules-ts -fsyntax-only user.cpp
	g++ -fmodules-ts -c user.cpp
	machine_of user.o
}

case_compiler_questions() {
	gcc -dumpmachine
	cc --version
	gcc -print-search-dirs
	gcc -print-prog-name=cc1 && gcc -print-file-name=crt1.o && gcc -print-libgcc-file-name
	gcc -print-sysroot && gcc -print-multiarch
	gcc -v
	ld --verbose | grep SEARCH_DIR
	pkg-config --variable pc_path pkg-config
}

case_error_messages() {
	echo 'int main(void) { return missing(); }' >a.c
	cc -c a.c || true
	c++ absent.cpp || true
	gcc -std=c89 -c a.c
	ld a.o -e main || true
	sed --no-such-option 2>&1 | sed -n 1p
}

case_dependency_files() {
	echo '#include <limits.h>' >a.c
	echo '#include <cstddef>' >x.cpp
	gcc -MD -c a.c
	gcc -MD -c x.cpp
	cat a.d x.d
	machine_of x.o
}

case_own_include_options() {
	echo '#include <stddef.h>' >a.c
	gcc -nostdinc -E a.c || true
	echo '#include <cstddef>' | g++ -nostdinc++ -x c++ -fsyntax-only - || true
	mkdir -p other/usr/include
	echo 'from the other root' >other/usr/include/errno.h
	echo '#include <errno.h>' | gcc --sysroot=other -E -P -
	echo '#include <local.h>' | gcc -E -P -
}

case_search_variables() {
	mkdir lib
	echo 'int inner(void) { return 1; }' | gcc -x c -shared -fPIC - -o lib/libinner.so
	echo 'int inner(void); int outer(void) { return inner(); }' >outer.c
	LIBRARY_PATH=$PWD/lib gcc -shared -fPIC outer.c -linner -o libouter.so
	echo 'int outer(void); int main(void) { return outer(); }' >main.c
	LD_LIBRARY_PATH=$PWD/lib gcc main.c -L. -louter -o main
	machine_of main
	echo "not an object" >notes && ar rcsD notes.a notes && ar t notes.a
}

case_preload() {
	cat >mine.c <<-'END'
		long write(int, const void *, unsigned long);
		__attribute__((constructor)) static void start(void) { write(1, "loaded\n", 7); }
	END
	gcc -shared -fPIC mine.c -o mine.so
	LD_PRELOAD=$PWD/mine.so /usr/bin/true
	cp mine.so libpcre2-8.so.0
	LD_LIBRARY_PATH=$PWD grep -c . /dev/null 2>&1 | sed 's/symbol: .*//'
}

case_plugin() {
	cat >plugin.c <<-'END'
		long write(int, const void *, unsigned long);
		int plugin_is_GPL_compatible;
		int plugin_init(void) { return write(1, "gcc plug-in\n", 12) < 0; }
		int onload(void) { return write(1, "ld plug-in\n", 11) < 0; }
	END
	gcc -c -fPIC plugin.c
	ld -shared plugin.o -o plugin.so
	echo -fplugin=./plugin.so >options
	gcc @options -fsyntax-only plugin.c
	ld -plugin ./plugin.so -shared plugin.o
	gawk '@load "ordchr"; BEGIN { print ord("a") }'
	echo 'char text[] = "A";' | gcc -fexec-charset=IBM1047 -x c -S - -o - | grep string
}

case_clang() {
	echo 'long double half(long double x) { return x / 2; }' >a.c
	clang-17 -O2 -g -c a.c
	machine_of a.o
	echo nop | llvm-mc-17 -filetype=obj -o mc.o
	machine_of mc.o
}

case_hip() {
	cat >a.hip <<-'END'
		struct dim3 { unsigned x, y, z; };
		extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
		static __attribute__((device)) int calls;
		__attribute__((global)) void kernel(int *values) { values[calls++] *= 3; }
	END
	clang++-17 -O2 -nogpuinc -nogpulib --offload-arch=gfx1030 -c a.hip
	machine_of a.o
}

case_interpreters() {
	printf 'use POSIX; use Cwd;\nprint "$^X ", (POSIX::uname())[4], " @ARGV\\n";\n' >hipconfig.pl
	perl ./hipconfig.pl argument
	perl -MConfig -e 'print "$Config{archname}\n"'
	cat >hip_prof_gen.py <<-'END'
		import decimal, platform, sys, sysconfig
		print(platform.machine(), sys.executable, sys.argv, sys.path[0], sysconfig.get_config_var("SOABI"))
	END
	python3 ./hip_prof_gen.py argument
}

case_fakeroot() {
	install -o 12 -g 34 -m 4711 /dev/null file
	mknod device c 1 3
	PKGFERRY_TWINS=off stat -c '%u %g %a %F' file device
	bsdtar -cf - --format=mtree --options='!all,uid,gid,mode' file
}

"case_$1"
