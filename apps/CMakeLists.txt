file(GLOB commands CONFIGURE_DEPENDS commands/*.c)
add_library(detc_cli STATIC advice.c benchmark.c cli.c interrupt.c job.c model_options.c preview.c
                            progress.c spawn.c test_split.c ${commands})
target_include_directories(detc_cli PUBLIC .)
target_link_libraries(detc_cli PUBLIC detc_core)

add_executable(detc detc.c)
target_link_libraries(detc PRIVATE detc_cli)
set_target_properties(detc PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# CMake keeps the name `test` in the build folder's root for itself, so these two are links there.
foreach(name train test)
  add_executable(detc_${name} one_command.c)
  target_compile_definitions(detc_${name} PRIVATE COMMAND=cli_${name})
  target_link_libraries(detc_${name} PRIVATE detc_cli)
  file(CREATE_LINK apps/detc_${name} ${PROJECT_BINARY_DIR}/${name} SYMBOLIC)
endforeach()
