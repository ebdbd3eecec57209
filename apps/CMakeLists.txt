file(GLOB commands CONFIGURE_DEPENDS commands/*.c video/*.c)
add_library(detc_cli STATIC advice.c benchmark.c cli.c download.c findings.c interrupt.c job.c
                            lettering.c model_options.c preview.c progress.c spawn.c test_split.c
                            found_labels.c npy.c predictor_pool.c ${commands}
                            ${system_folder}/program.c)
target_include_directories(detc_cli PUBLIC .)
target_link_libraries(detc_cli PUBLIC detc_core)

# Only the programs download, so libdetc needs neither of these.
if(DETC_CURL)
  pkg_check_modules(DETC_DOWNLOADS QUIET IMPORTED_TARGET libcurl libcrypto)
endif()
if(DETC_CURL AND DETC_DOWNLOADS_FOUND)
  target_link_libraries(detc_cli PRIVATE PkgConfig::DETC_DOWNLOADS)
  set_property(SOURCE download.c PROPERTY COMPILE_DEFINITIONS DC_WITH_CURL)
elseif(DETC_CURL STREQUAL "AUTO")
  message(NOTICE "detc: building without downloads: they need libcurl4-openssl-dev and libssl-dev")
elseif(DETC_CURL)
  message(FATAL_ERROR "DETC_CURL is ON, but it needs libcurl4-openssl-dev and libssl-dev")
endif()

# add_plugin(NAME OPTION SOURCES file... MODULES name... PACKAGES text) makes libdetc_NAME.so, which
# the programs load only when they need it. It takes what little it uses of libdetc from the archive.
function(add_plugin name option)
  cmake_parse_arguments(PARSE_ARGV 2 the "" PACKAGES "SOURCES;MODULES")
  if(${option})
    pkg_check_modules(${option}_PLUGIN QUIET IMPORTED_TARGET ${the_MODULES})
  endif()
  if(${option} AND ${option}_PLUGIN_FOUND)
    add_library(detc_${name} MODULE ${the_SOURCES})
    target_include_directories(detc_${name} PRIVATE .)
    target_link_libraries(detc_${name} PRIVATE detc_core PkgConfig::${option}_PLUGIN)
    if(WIN32)
      set_target_properties(detc_${name} PROPERTIES PREFIX "" WINDOWS_EXPORT_ALL_SYMBOLS ON)
    else()
      target_link_options(detc_${name} PRIVATE LINKER:--as-needed,--exclude-libs,ALL)
    endif()
    set_target_properties(detc_${name} PROPERTIES
                          C_VISIBILITY_PRESET hidden LINKER_LANGUAGE C
                          LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
    add_dependencies(detc_cli detc_${name})
  elseif(${option} STREQUAL "AUTO")
    message(NOTICE "detc: building without ${name}, for want of ${the_PACKAGES}")
  elseif(${option})
    message(FATAL_ERROR "${option} is ON, but it needs ${the_PACKAGES}")
  endif()
endfunction()

file(GLOB ffmpeg_sources CONFIGURE_DEPENDS video/ffmpeg/*.c)
add_plugin(video DETC_VIDEO SOURCES ${ffmpeg_sources}
           MODULES libavformat>=58.76 libavcodec libavdevice libavutil libswscale
           PACKAGES "libavformat-dev, libavdevice-dev and libswscale-dev")

file(GLOB font_sources CONFIGURE_DEPENDS fonts/*.c)
add_plugin(fonts DETC_FONTS SOURCES ${font_sources}
           MODULES fontconfig freetype2 fribidi>=1.0 harfbuzz
           PACKAGES "libfreetype-dev, libharfbuzz-dev, libfontconfig-dev and libfribidi-dev")

add_executable(detc detc.c)
target_link_libraries(detc PRIVATE detc_cli)
set_target_properties(detc PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# CMake keeps the name `test` in the build folder's root for itself, so these two are links there.
foreach(name train test)
  add_executable(detc_${name} one_command.c)
  target_compile_definitions(detc_${name} PRIVATE COMMAND=cli_${name})
  target_link_libraries(detc_${name} PRIVATE detc_cli)
  if(NOT WIN32)
    file(CREATE_LINK apps/detc_${name} ${PROJECT_BINARY_DIR}/${name} SYMBOLIC)
  endif()
endforeach()
