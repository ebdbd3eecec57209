# What `cmake --install` puts where. The result can be moved: it names no path of its own.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME detc)
set(generated ${PROJECT_BINARY_DIR}/generated)

# On Windows, no system has the libraries that the archive would need.
set(libraries detc_shared detc_static)
if(WIN32)
  set(libraries detc_shared)
  set(dependency_flags "")
endif()
foreach(flag ${dependency_flags})
  target_link_libraries(detc_static INTERFACE $<INSTALL_INTERFACE:${flag}>)
endforeach()
install(TARGETS ${libraries} EXPORT detc INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/detc TYPE INCLUDE)

# find_package(detc). The targets need no other package, so their file is the whole config.
install(EXPORT detc NAMESPACE detc:: FILE detcConfig.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/detc)
write_basic_package_version_file(${generated}/detcConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${generated}/detcConfigVersion.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/detc)

cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}
           OUTPUT_VARIABLE lib_to_include)
list(JOIN dependency_flags " " private_libraries)
configure_file(cmake/detc.pc.in ${generated}/detc.pc @ONLY)
install(FILES ${generated}/detc.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(DIRECTORY configs DESTINATION ${CMAKE_INSTALL_DATADIR}/detc)

# The manual goes with all that it links to, laid out as in the source.
set(manual ${CMAKE_INSTALL_DATADIR}/doc/detc)
install(FILES README.md LICENSE DESTINATION ${manual})
install(FILES LICENSE DESTINATION ${manual} RENAME copyright)
install(DIRECTORY docs examples include DESTINATION ${manual})

# Built with another search path, these would hold room for this one as an empty entry, which makes
# the loader search the current folder.
set_property(TARGET detc_shared PROPERTY BUILD_WITH_INSTALL_RPATH ON)
if(DETC_PROGRAMS)
  set_property(TARGET detc PROPERTY BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS detc)
endif()
foreach(plugin fonts mpi video) # where src/base/os/plugin.c looks
  if(TARGET detc_${plugin})
    set_property(TARGET detc_${plugin} PROPERTY BUILD_WITH_INSTALL_RPATH ON)
    install(TARGETS detc_${plugin} DESTINATION lib/detc COMPONENT ${plugin})
  endif()
endforeach()

# The man page is made from the program's own help.
if(DETC_PROGRAMS AND NOT CMAKE_CROSSCOMPILING AND NOT WIN32)
  add_custom_command(OUTPUT ${generated}/detc.1 DEPENDS detc tools/man_page.sh VERBATIM
                     COMMAND bash ${PROJECT_SOURCE_DIR}/tools/man_page.sh $<TARGET_FILE:detc>
                             ${generated}/detc.1)
  add_custom_target(detc_man_page ALL DEPENDS ${generated}/detc.1)
  install(FILES ${generated}/detc.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
