# The ggml adapter, and the small library for LD_PRELOAD that loads it.

file(GLOB ggml_sources CONFIGURE_DEPENDS csrc/adapters/ggml/*.cpp)
add_library(opprof_ggml MODULE ${ggml_sources})
build_by_folder(opprof_ggml)
use_private_runtime(opprof_ggml)
target_link_libraries(opprof_ggml PRIVATE opprof ${CMAKE_DL_LIBS})
set_target_properties(opprof_ggml PROPERTIES
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON INSTALL_RPATH "$ORIGIN")

file(GLOB ggml_preload_sources CONFIGURE_DEPENDS csrc/adapters/ggml/preload/*.cpp)
add_library(opprof_ggml_preload MODULE ${ggml_preload_sources})
target_include_directories(opprof_ggml_preload PRIVATE csrc)
target_compile_options(opprof_ggml_preload PRIVATE -fno-exceptions -fasynchronous-unwind-tables)
target_link_libraries(opprof_ggml_preload PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# It must not bring libstdc++ into the program.
target_link_options(opprof_ggml_preload PRIVATE LINKER:--as-needed)
set_target_properties(opprof_ggml_preload PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

install(TARGETS opprof_ggml opprof_ggml_preload LIBRARY DESTINATION opprof)
