project('shapes', 'c', 'cpp', version: '1')
compiler = meson.get_compiler('c')
built_on = '@0@ @1@'.format(build_machine.cpu_family(), compiler.sizeof('long double'))
area = shared_library('area', 'area.c', c_args: '-DBUILT_ON="@0@"'.format(built_on),
  dependencies: compiler.find_library('m'), install: true)
executable('shapes', 'main.cpp', link_with: area, install: true)
import('pkgconfig').generate(area)
