HIPFLAGS = -O2 -fPIC -nogpuinc -nogpulib --offload-arch=gfx90a,gfx942,gfx1030,gfx1100

libstencil.so: $(patsubst %,stencil-%.o,1 2 3 4 5 6 7 8 9 10)
	clang++-17 -shared -o $@ $^

stencil-%.o: stencil.hip
	clang++-17 $(HIPFLAGS) -DRADIUS=$* -c -o $@ $<
