# On Windows, `cpack` makes a zip that needs no installer: every DLL that the system lacks is in it.
set(CPACK_GENERATOR ZIP)
set(CPACK_PACKAGE_FILE_NAME detc-${PROJECT_VERSION}-windows-x64)

# A toolchain file may name DETC_DLL_FOLDERS, and a folder of their DETC_LICENCES.
set(dll_folders ${DETC_DLL_FOLDERS} ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES} ${PROJECT_BINARY_DIR})
if(DETC_WITH_CUDA)
  cmake_path(GET CUDNN_INCLUDE_DIR PARENT_PATH cudnn)
  list(APPEND dll_folders ${cudnn}/bin ${CUDAToolkit_BIN_DIR} ${CUDAToolkit_BIN_DIR}/x64)
endif()
if(MSVC)
  set(CMAKE_INSTALL_OPENMP_LIBRARIES ON)
  include(InstallRequiredSystemLibraries)
  set(tool "")
else()
  set(tool "set(CMAKE_GET_RUNTIME_DEPENDENCIES_PLATFORM windows+pe)
            set(CMAKE_GET_RUNTIME_DEPENDENCIES_TOOL objdump)
            set(CMAKE_GET_RUNTIME_DEPENDENCIES_COMMAND \"${CMAKE_OBJDUMP}\")")
endif()

list(TRANSFORM dll_folders REPLACE ".+" "\"\\0\"")
list(JOIN dll_folders " " dll_folders)

# What is not found there is a part of Windows.
install(CODE "
  ${tool}
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES \"$<TARGET_FILE:detc>\" DIRECTORIES ${dll_folders}
       PRE_EXCLUDE_REGEXES \"^(api|ext)-ms-\" ^ucrtbase POST_EXCLUDE_REGEXES [Ss]ystem32
       RESOLVED_DEPENDENCIES_VAR dlls UNRESOLVED_DEPENDENCIES_VAR of_windows)
  file(INSTALL \${dlls} DESTINATION \"\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_BINDIR}\")")
if(DETC_LICENCES)
  install(DIRECTORY ${DETC_LICENCES}/ DESTINATION ${manual}/licences)
endif()

include(CPack)
