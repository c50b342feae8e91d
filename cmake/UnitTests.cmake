# Each tests/unit/NAME_test.c is a program; the other C files there are helpers that all may use.
enable_testing()
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

file(GLOB TEST_PROGRAMS CONFIGURE_DEPENDS tests/unit/*_test.c)
file(GLOB TEST_HELPERS CONFIGURE_DEPENDS tests/unit/*.c)
list(REMOVE_ITEM TEST_HELPERS ${TEST_PROGRAMS})

if(TEST_HELPERS)
  add_library(test_helpers STATIC ${TEST_HELPERS})
  target_link_libraries(test_helpers PUBLIC core PkgConfig::CMOCKA)
  set(HELPERS test_helpers)
endif()

foreach(source ${TEST_PROGRAMS})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${HELPERS} core PkgConfig::CMOCKA)
  add_test(NAME ${name} COMMAND env -i $<TARGET_FILE:${name}>
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
endforeach()
