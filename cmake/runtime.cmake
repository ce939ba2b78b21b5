# Loading opprof must not decide which C++ runtime the program gets. The first libstdc++ to be loaded serves
# every later library, and the system's is too old for some, such as conda's PyTorch.

include(CheckLinkerFlag)
check_linker_flag(CXX -static-libstdc++ has_static_libstdcxx)
if(NOT has_static_libstdcxx)
  message(WARNING "There is no libstdc++.a, so opprof will load the shared library. Install libstdc++-static.")
endif()

# Gives `target` a libstdc++ of its own, and exports only the symbols that cmake/exports.map lists.
function(use_private_runtime target)
  # A process can have only one unwinder, so libgcc_s stays shared. With RPATH in place of RUNPATH, the loader
  # looks for it where the program itself would.
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
  # The sanitizers must intercept the shared library's functions.
  if(has_static_libstdcxx AND NOT OPPROF_SANITIZE)
    set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
    target_link_options(${target} PRIVATE
      -static-libstdc++ LINKER:--gc-sections LINKER:--exclude-libs,ALL LINKER:--version-script=${exports})
    target_compile_definitions(${target} PRIVATE OPPROF_PRIVATE_RUNTIME)
    target_sources(${target} PRIVATE ${PROJECT_SOURCE_DIR}/csrc/platform/private_new.cpp)
    set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${exports})
  endif()
endfunction()
