pkg_check_modules(Check REQUIRED IMPORTED_TARGET check)

# Each FOLDER/test_NAME.c defines the suite NAME. All are linked into one program.
file(GLOB suites CONFIGURE_DEPENDS */test_*.c)
file(GLOB helpers CONFIGURE_DEPENDS */*.c)
list(FILTER helpers EXCLUDE REGEX "/(fuzz|host|programs)/[^/]+$")
set(device_folders device autograd nn modules cvops models engine api)
set(suite_list "")
foreach(file ${suites})
  string(REGEX MATCH "([^/]+)/test_([^/]+)\\.c$" _ ${file})
  set(folder ${CMAKE_MATCH_1})
  set(name ${CMAKE_MATCH_2})
  string(APPEND suite_list "SUITE(${name})\n")
  add_test(NAME ${folder}/${name} COMMAND detc_tests ${name})
  # The programs set this for themselves: see limit_spinning in apps/cli.c.
  set_tests_properties(${folder}/${name} PROPERTIES ENVIRONMENT GOMP_SPINCOUNT=1000)
  if(folder IN_LIST device_folders)
    add_test(NAME gpu/${folder}/${name} COMMAND detc_tests --gpu ${name})
    set_tests_properties(gpu/${folder}/${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS gpu)
  endif()
endforeach()
file(CONFIGURE OUTPUT suites.inc CONTENT "${suite_list}")

add_executable(detc_tests ${helpers})
target_include_directories(detc_tests PRIVATE . ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(detc_tests PRIVATE detc_core PkgConfig::Check)

add_executable(weight_tool programs/weight_tool.c)
target_link_libraries(weight_tool PRIVATE detc_core)
add_executable(compare_weights programs/compare_weights.c)
target_link_libraries(compare_weights PRIVATE detc_core)

file(GLOB host_sources CONFIGURE_DEPENDS host/*.c)
add_executable(host ${host_sources})
target_include_directories(host PRIVATE ../src)
target_link_libraries(host PRIVATE detc::detc OpenMP::OpenMP_C Threads::Threads ${CMAKE_DL_LIBS})

file(GLOB parity_sources CONFIGURE_DEPENDS parity/*.c)
add_executable(parity programs/parity.c ${parity_sources})
target_include_directories(parity PRIVATE .)
target_link_libraries(parity PRIVATE detc_cli)

add_subdirectory(fuzz)

# Each cli/test_NAME.sh drives the built programs. Status 77 means skipped.
file(GLOB scripts CONFIGURE_DEPENDS cli/test_*.sh)
foreach(file ${scripts})
  string(REGEX REPLACE ".*/test_([^/]+)\\.sh$" "cli/\\1" name ${file})
  add_test(NAME ${name} COMMAND bash ${file} ${PROJECT_BINARY_DIR})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
  file(STRINGS ${file} takes_gpu REGEX "^source .*/runs\\.sh")
  if(takes_gpu)
    add_test(NAME gpu/${name} COMMAND bash ${file} ${PROJECT_BINARY_DIR} --gpu)
    set_tests_properties(gpu/${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS gpu)
  endif()
endforeach()

get_property(all_tests DIRECTORY PROPERTY TESTS)
set_tests_properties(${all_tests} PROPERTIES WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} TIMEOUT 600)
