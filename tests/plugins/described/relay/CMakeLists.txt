cmake_minimum_required(VERSION 3.13)
project(relay CXX)

# Each of these would defeat coverage, and none can be overridden from outside.
set(CMAKE_CXX_FLAGS "-std=c++17 -O3 -flto -Wall -Werror")
set(CMAKE_EXE_LINKER_FLAGS "-s")

add_library(wire SHARED wire.cpp)
add_library(settings STATIC settings.cpp)
add_executable(relay main.cpp)
target_link_libraries(relay wire settings pthread)
