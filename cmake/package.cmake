# The C API's CMake package, installed inside the Python package.

include(CMakePackageConfigHelpers)
write_basic_package_version_file(opprofConfigVersion.cmake COMPATIBILITY AnyNewerVersion)

install(FILES cmake/opprofConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/opprofConfigVersion.cmake
  DESTINATION opprof/cmake)
