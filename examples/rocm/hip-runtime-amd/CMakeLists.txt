# What check() builds with CMake's HIP language.
cmake_minimum_required(VERSION 3.21)
project(devices LANGUAGES HIP)
add_executable(devices devices.hip)
target_compile_options(devices PRIVATE -fgpu-rdc)
target_link_options(devices PRIVATE -fgpu-rdc)
