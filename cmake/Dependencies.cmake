# The libraries that the gateway stands on, gathered in the target `dependencies`.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET
                  libuv openssl>=3 jansson sqlite3 hiredis libxxhash)

add_library(dependencies INTERFACE)
target_link_libraries(dependencies INTERFACE PkgConfig::LIBRARIES Threads::Threads m)

pkg_check_modules(LLHTTP QUIET IMPORTED_TARGET libllhttp)
if(LLHTTP_FOUND)
  target_link_libraries(dependencies INTERFACE PkgConfig::LLHTTP)
else()
  # Debian 12 ships llhttp only as C files, in node-llhttp.
  find_path(LLHTTP_SOURCES llhttp.c PATHS /usr/share/llhttp REQUIRED)
  find_path(LLHTTP_HEADERS llhttp.h PATHS /usr/share/include/llhttp /usr/share/include REQUIRED)
  find_file(LLHTTP_LICENCE copyright PATHS /usr/share/doc/node-llhttp NO_DEFAULT_PATH REQUIRED)
  add_library(llhttp STATIC
              ${LLHTTP_SOURCES}/llhttp.c ${LLHTTP_SOURCES}/api.c ${LLHTTP_SOURCES}/http.c)
  target_include_directories(llhttp SYSTEM PUBLIC ${LLHTTP_HEADERS})
  # Without strict mode it accepts the patterns that smuggle one request inside another.
  target_compile_definitions(llhttp PUBLIC LLHTTP_STRICT_MODE=1)
  target_compile_options(llhttp PRIVATE -w)
  target_link_libraries(dependencies INTERFACE llhttp)
endif()
