cmake_minimum_required(VERSION 3.18...3.31)

file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(opprof VERSION ${version} LANGUAGES CXX)

option(OPPROF_PYTHON "Build the Python extension" ON)
option(OPPROF_TESTS "Build the core's tests; they need doctest" OFF)
option(OPPROF_UNITY "Compile a folder at a time; off, a small change rebuilds sooner" ON)
option(OPPROF_WERROR "Make warnings errors" OFF)
set(OPPROF_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize")

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "opprof runs only on Linux so far")
endif()
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra $<$<BOOL:${OPPROF_WERROR}>:-Werror>)
if(OPPROF_SANITIZE)
  add_compile_options(-fsanitize=${OPPROF_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g)
  add_link_options(-fsanitize=${OPPROF_SANITIZE})
endif()

find_package(Threads REQUIRED)
include(cmake/runtime.cmake)

# Each feature's folder, with those below it, is one unit. That builds three times as fast, and lets the per-op
# path be inlined.
function(build_by_folder target)
  get_target_property(sources ${target} SOURCES)
  # These define macros, or choose instructions, that the others must not see.
  list(FILTER sources EXCLUDE REGEX "/interpreter[a-z_]*[.]cpp$|/main[.]cpp$|/probes/kernels")
  foreach(source IN LISTS sources)
    file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${source})
    string(REGEX MATCH "^[a-z]+/(adapters/)?([a-z_]+)/" _ ${path})
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${CMAKE_MATCH_2})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${OPPROF_UNITY} UNITY_BUILD_MODE GROUP)
endfunction()

# libopprof.so is all that needs no Python.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS csrc/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "/csrc/(adapters|bindings)/|/private_new[.]cpp$")
add_library(opprof SHARED ${core_sources})
build_by_folder(opprof)
use_private_runtime(opprof)
target_include_directories(opprof PUBLIC csrc csrc/include)
target_compile_definitions(opprof PRIVATE OPPROF_VERSION="${PROJECT_VERSION}")
target_compile_options(opprof PRIVATE -fno-semantic-interposition -fvisibility-inlines-hidden)
target_link_libraries(opprof PUBLIC Threads::Threads PRIVATE ${CMAKE_DL_LIBS})
# Its thread-exit and fork handlers outlive any dlclose.
target_link_options(opprof PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions)
install(TARGETS opprof LIBRARY DESTINATION opprof)
install(DIRECTORY csrc/include DESTINATION opprof)
# Compiled against the user's PyTorch on first use.
install(DIRECTORY csrc/adapters/torch/ DESTINATION opprof/torch_module)

include(cmake/package.cmake)
include(cmake/ggml.cmake)

if(OPPROF_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  # The adapters for PyTorch and ggml are built apart.
  file(GLOB_RECURSE adapter_sources CONFIGURE_DEPENDS csrc/adapters/*.cpp)
  list(FILTER adapter_sources EXCLUDE REGEX "/csrc/adapters/(torch|ggml)/")
  file(GLOB binding_sources CONFIGURE_DEPENDS csrc/bindings/*.cpp)
  # pybind11 takes seconds to parse and the bindings only forward, so they are one lightly optimised unit.
  add_library(bindings OBJECT ${binding_sources})
  target_link_libraries(bindings PRIVATE opprof pybind11::module)
  target_compile_options(bindings PRIVATE -O1)
  set_target_properties(bindings PROPERTIES
    UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
  pybind11_add_module(_native ${adapter_sources})
  build_by_folder(_native)
  use_private_runtime(_native)
  # pybind11 shares its tables among extensions with the same tag, which would mix two C++ runtimes.
  target_compile_definitions(bindings PUBLIC PYBIND11_COMPILER_TYPE="opprof")
  target_link_libraries(_native PRIVATE opprof bindings)
  target_compile_options(_native PRIVATE -fno-plt)
  set_target_properties(_native PROPERTIES INSTALL_RPATH "$ORIGIN")
  install(TARGETS _native LIBRARY DESTINATION opprof)
endif()

if(OPPROF_TESTS)
  find_package(doctest CONFIG REQUIRED)
  file(GLOB test_sources CONFIGURE_DEPENDS tests/core/*.cpp)
  add_executable(core_tests ${test_sources})
  build_by_folder(core_tests)
  use_private_runtime(core_tests)
  target_link_libraries(core_tests PRIVATE opprof doctest::doctest)
  enable_testing()
  add_test(NAME core COMMAND core_tests)
endif()
