lib_LTLIBRARIES = libarea.la
libarea_la_SOURCES = area.c
bin_PROGRAMS = shapes
shapes_SOURCES = main.cpp
shapes_LDADD = libarea.la
