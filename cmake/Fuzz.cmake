# Each tests/fuzz/NAME_fuzz.c is a libFuzzer program, built with clang when KEYLANE_FUZZ is on.
option(KEYLANE_FUZZ "Build the fuzz targets" OFF)
if(NOT KEYLANE_FUZZ)
  return()
endif()

target_compile_options(core PRIVATE -fsanitize=fuzzer-no-link)
add_custom_target(fuzzers)

file(GLOB FUZZ_PROGRAMS CONFIGURE_DEPENDS tests/fuzz/*_fuzz.c)
foreach(source ${FUZZ_PROGRAMS})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_compile_options(${name} PRIVATE -fsanitize=fuzzer)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(${name} PRIVATE core)
  add_dependencies(fuzzers ${name})
endforeach()
