# cmake -S examples/engine -B build/engine -Dopprof_DIR="$(opprof config --cmake-dir)"
# cmake --build build/engine
# opprof run -- build/engine/engine_c
cmake_minimum_required(VERSION 3.18)
project(engine LANGUAGES C CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(opprof 0.1 REQUIRED)
find_package(Threads REQUIRED)

add_executable(engine_c engine.c)
target_compile_features(engine_c PRIVATE c_std_99)
target_link_libraries(engine_c PRIVATE opprof::opprof Threads::Threads)

add_executable(engine_cpp engine.cpp)
target_compile_features(engine_cpp PRIVATE cxx_std_17)
target_link_libraries(engine_cpp PRIVATE opprof::opprof Threads::Threads)
