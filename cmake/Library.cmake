# libkeylane: the rules and the scheduler, which need only libc, as the component `library`.
if(KEYLANE_SANITIZE)
  return() # Nobody installs such a build, and its tests link `core`.
endif()
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

file(GLOB LIBRARY_SOURCES CONFIGURE_DEPENDS src/rules/*.c src/scheduler/*.c)
add_library(library_objects OBJECT ${LIBRARY_SOURCES})
target_include_directories(library_objects PRIVATE include src)

add_library(library_shared SHARED $<TARGET_OBJECTS:library_objects>)
add_library(library_static STATIC $<TARGET_OBJECTS:library_objects>)
add_custom_target(library DEPENDS library_shared library_static)
foreach(target library_shared library_static)
  target_include_directories(${target} INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME keylane)
endforeach()
target_link_options(library_shared PRIVATE LINKER:--no-undefined)
# Hosts allocate the public structs, so before 1.0 each minor version is an ABI of its own.
set_target_properties(library_shared PROPERTIES EXPORT_NAME keylane VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
set_target_properties(library_static PROPERTIES EXPORT_NAME static)

install(TARGETS library_shared library_static EXPORT keylane COMPONENT library)
install(DIRECTORY include/keylane TYPE INCLUDE COMPONENT library)

set(PACKAGE_FOLDER ${CMAKE_INSTALL_LIBDIR}/cmake/keylane)
install(EXPORT keylane NAMESPACE keylane:: FILE keylane-config.cmake
        DESTINATION ${PACKAGE_FOLDER} COMPONENT library)
write_basic_package_version_file(keylane-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/keylane-config-version.cmake
        DESTINATION ${PACKAGE_FOLDER} COMPONENT library)

# Its paths are relative to the file itself, so that an installed copy may be moved.
file(RELATIVE_PATH HEADERS_FROM_LIBDIR
     ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/keylane.pc.in keylane.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/keylane.pc
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT library)

# The tests build these by themselves. A target gives clang-tidy and editors their flags.
if(KEYLANE_TESTS)
  add_library(library_users OBJECT EXCLUDE_FROM_ALL
              examples/embed/failover.c bindings/js/test/native.c)
  target_include_directories(library_users PRIVATE include src)
endif()
