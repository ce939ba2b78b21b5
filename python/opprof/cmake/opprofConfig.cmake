# find_package(opprof) gives the target opprof::opprof.
# Configure with -Dopprof_DIR="$(opprof config --cmake-dir)".

if(NOT TARGET opprof::opprof)
  get_filename_component(_opprof_root "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)
  add_library(opprof::opprof SHARED IMPORTED)
  set_target_properties(opprof::opprof PROPERTIES
    IMPORTED_LOCATION "${_opprof_root}/libopprof.so"
    IMPORTED_SONAME libopprof.so
    INTERFACE_INCLUDE_DIRECTORIES "${_opprof_root}/include")
  unset(_opprof_root)
endif()
