# Builds everything that runs outside the server: the core, the Catch2 tests, the benchmark driver
# and the examples. The Makefile builds the extension.
cmake_minimum_required(VERSION 3.16)
project(pg_strata LANGUAGES CXX)

option(STRATA_WERROR "Make warnings errors" OFF)
option(STRATA_SANITIZE "Build the core and its tests with ASan and UBSan" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# With no build type nothing is optimized: these programs spend their time waiting for a server.
add_compile_options(-Wall -Wextra $<$<BOOL:${STRATA_WERROR}>:-Werror>)
add_compile_definitions(_GLIBCXX_ASSERTIONS)

# With these settings, clones of the repository share their cache hits.
find_program(CCACHE ccache)
if(CCACHE)
    set(CMAKE_CXX_COMPILER_LAUNCHER
        env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE})
endif()

find_package(Catch2 REQUIRED)
find_package(Threads REQUIRED)
find_path(LIBPQ_INCLUDE_DIR libpq-fe.h PATH_SUFFIXES postgresql)
find_library(LIBPQ pq)

# write_batch(BATCH FILE...) writes a source that includes the files.
#
# Each file gets a namespace of its own, so that its private names meet no others. Its #include
# lines are repeated above, outside that namespace.
function(write_batch batch)
    foreach(file IN LISTS ARGN)
        file(STRINGS ${file} lines REGEX "^#include ")
        list(APPEND includes ${lines})
        get_filename_component(stem ${file} NAME_WE)
        file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR}/test ${file})
        string(APPEND body "namespace file_${stem} {\n#include \"${path}\"\n}\n")
    endforeach()
    list(REMOVE_DUPLICATES includes)
    list(JOIN includes "\n" head)

    # The batch keeps its time unless its content changes.
    file(WRITE ${batch}.in "${head}\n${body}")
    configure_file(${batch}.in ${batch} COPYONLY)
endfunction()

# add_test_program(NAME FILE...)
#
# Most of a test file's time goes into Catch2 and the standard library, so the files are compiled in
# batches of eight. A file that opens a named namespace cannot be wrapped, and is compiled alone.
# batches/NAME.list names the resulting units, for scripts/lint.
function(add_test_program name)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
    foreach(file IN LISTS ARGN)
        file(STRINGS ${file} opened REGEX "^namespace [A-Za-z0-9_:]+ {")
        if(opened)
            list(APPEND units ${file})
        else()
            list(APPEND files ${file})
        endif()
    endforeach()

    list(LENGTH files count)
    set(first 0)
    while(first LESS count)
        list(SUBLIST files ${first} 8 members)
        set(batch ${PROJECT_BINARY_DIR}/batches/${name}_${first}.cpp)
        write_batch(${batch} ${members})
        list(APPEND units ${batch})
        math(EXPR first "${first} + 8")
    endwhile()

    list(JOIN units "\n" lines)
    file(WRITE ${PROJECT_BINARY_DIR}/batches/${name}.list "${lines}\n")
    add_executable(${name} ${units})
endfunction()

add_library(test_data STATIC test/common/data.cpp)
target_include_directories(test_data PUBLIC test)
target_compile_definitions(test_data PRIVATE STRATA_REPOSITORY="${PROJECT_SOURCE_DIR}")

add_library(test_main OBJECT test/common/main.cpp)
target_link_libraries(test_main PUBLIC test_data Catch2::Catch2)

# The core gets no server include path, so a PostgreSQL header in it does not compile.
file(GLOB core_sources CONFIGURE_DEPENDS src/core/*.cpp)
file(GLOB unit_sources CONFIGURE_DEPENDS test/unit/*.cpp)
if(core_sources)
    add_library(core STATIC ${core_sources})
    target_include_directories(core PUBLIC src)
    target_compile_options(core PUBLIC -g1)
    if(STRATA_SANITIZE)
        target_compile_options(core PUBLIC -fsanitize=address,undefined -fno-sanitize-recover=all)
        target_link_options(core PUBLIC -fsanitize=address,undefined)
    endif()

    add_test_program(unit_tests ${unit_sources})
    target_link_libraries(unit_tests PRIVATE core test_main)
endif()

if(NOT LIBPQ OR NOT LIBPQ_INCLUDE_DIR)
    message(WARNING "libpq was not found: only the core and its tests can be built")
    return()
endif()

add_library(libpq INTERFACE)
target_include_directories(libpq SYSTEM INTERFACE ${LIBPQ_INCLUDE_DIR})
target_link_libraries(libpq INTERFACE ${LIBPQ})

file(GLOB support_sources CONFIGURE_DEPENDS test/server/support/*.cpp)
add_library(support STATIC ${support_sources})
target_include_directories(support PUBLIC test/server)
target_link_libraries(support PUBLIC test_data libpq Threads::Threads)

file(GLOB server_sources CONFIGURE_DEPENDS test/server/*.cpp)
add_test_program(server_tests ${server_sources})
target_link_libraries(server_tests PRIVATE support test_main)

file(GLOB bench_sources CONFIGURE_DEPENDS test/bench/*.cpp)
if(bench_sources)
    add_executable(bench ${bench_sources})
    target_link_libraries(bench PRIVATE support)
endif()

add_custom_target(examples)
file(GLOB example_sources CONFIGURE_DEPENDS examples/*.cpp)
foreach(source IN LISTS example_sources)
    get_filename_component(name ${source} NAME_WE)
    add_executable(example_${name} ${source})
    target_link_libraries(example_${name} PRIVATE libpq)
    add_dependencies(examples example_${name})
endforeach()
