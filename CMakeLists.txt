cmake_minimum_required(VERSION 3.20)
project(keylane VERSION 0.1.0 LANGUAGES C)

option(KEYLANE_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
option(KEYLANE_TESTS "Build the unit tests" OFF)
option(KEYLANE_WERROR "Treat warnings as errors" OFF)

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()

add_compile_definitions(_GNU_SOURCE KEYLANE_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -Wno-missing-field-initializers -fno-semantic-interposition)
if(KEYLANE_WERROR)
  add_compile_options(-Werror)
endif()
if(KEYLANE_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
else()
  add_compile_options(-fstack-protector-strong $<$<NOT:$<CONFIG:Debug>>:-D_FORTIFY_SOURCE=2>)
  add_link_options(LINKER:-z,relro,-z,now,--as-needed)
endif()

include(cmake/Dependencies.cmake)
include(cmake/Embed.cmake)

# All of the program but main(), so that tests and benchmarks link the same code.
file(GLOB_RECURSE SOURCES CONFIGURE_DEPENDS src/*.c)
list(FILTER SOURCES EXCLUDE REGEX "src/cli/main\\.c$")
add_library(core STATIC ${SOURCES})
target_include_directories(core PUBLIC include src)
target_link_libraries(core PUBLIC dependencies)
file(GLOB LUA_FILES CONFIGURE_DEPENDS src/cluster/*.lua)
embed(CLUSTER_SCRIPTS ${LUA_FILES})

add_executable(keylane src/cli/main.c)
target_link_libraries(keylane PRIVATE core)

include(cmake/Web.cmake)
include(cmake/Library.cmake)
include(cmake/Install.cmake)
include(cmake/Bench.cmake)
include(cmake/Fuzz.cmake)
if(KEYLANE_TESTS)
  include(cmake/UnitTests.cmake)
endif()
