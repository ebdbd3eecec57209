# Sets `dependencies` to the targets that the library needs, and `dependency_flags` to the same as
# a linker's arguments, for programs that link the installed archive.
find_package(Threads REQUIRED)
if(MSVC)
  # Its OpenMP takes no loop that declares its own counter. Only the runtime's functions are linked.
  message(NOTICE "detc: with MSVC, each kernel runs on one thread of the CPU; GPUs are not affected")
  add_library(OpenMP::OpenMP_C INTERFACE IMPORTED)
  target_link_libraries(OpenMP::OpenMP_C INTERFACE vcomp$<$<CONFIG:Debug>:d>)
else()
  find_package(OpenMP REQUIRED COMPONENTS C)
endif()
find_package(PkgConfig REQUIRED)
pkg_check_modules(DETC_FORMATS REQUIRED IMPORTED_TARGET libcjson libjpeg libpng libutf8proc
                  libxml-2.0 yaml-0.1 zlib)

# OpenBLAS must share our OpenMP threads, but Debian ranks its pthread variant first. It is found on
# its own, or the others' folder would be searched before its own.
set(path_before "$ENV{PKG_CONFIG_PATH}")
set(ENV{PKG_CONFIG_PATH}
    "${path_before}:/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/openblas-openmp/pkgconfig")
pkg_check_modules(DETC_BLAS REQUIRED IMPORTED_TARGET openblas)
set(ENV{PKG_CONFIG_PATH} "${path_before}")
# No OpenBLAS for Windows shares them. It is kept to one thread, and we split large products.
if(MINGW)
  target_compile_definitions(PkgConfig::DETC_BLAS INTERFACE DC_SERIAL_BLAS)
endif()

set(dependencies PkgConfig::DETC_FORMATS PkgConfig::DETC_BLAS OpenMP::OpenMP_C Threads::Threads
                 ${math_library} ${CMAKE_DL_LIBS})
set(library_files ${DETC_BLAS_LINK_LIBRARIES} ${DETC_FORMATS_LINK_LIBRARIES})

# Without one of these, that format is refused with the name of the package that adds it.
function(optional_codec name files module package)
  if(DETC_${name})
    pkg_check_modules(DETC_${name}_CODEC QUIET IMPORTED_TARGET ${module})
  endif()
  if(DETC_${name} AND DETC_${name}_CODEC_FOUND)
    set_property(TARGET PkgConfig::DETC_${name}_CODEC APPEND
                 PROPERTY INTERFACE_COMPILE_DEFINITIONS DC_WITH_${name})
    set(dependencies ${dependencies} PkgConfig::DETC_${name}_CODEC PARENT_SCOPE)
    set(library_files ${library_files} ${DETC_${name}_CODEC_LINK_LIBRARIES} PARENT_SCOPE)
  elseif(DETC_${name} STREQUAL "AUTO")
    message(NOTICE "detc: building without ${files}: they need ${package}")
  elseif(DETC_${name})
    message(FATAL_ERROR "DETC_${name} is ON, but it needs ${package}")
  endif()
endfunction()
optional_codec(WEBP "WebP images" libwebp libwebp-dev)
optional_codec(TIFF "TIFF images" libtiff-4>=4.5 "libtiff-dev 4.5 or later")
optional_codec(ZIP "TorchScript models" libzip libzip-dev)

set(system_libraries ${OpenMP_C_LIB_NAMES} pthread m ${CMAKE_DL_LIBS})
if(DETC_WITH_CUDA)
  list(APPEND dependencies detc_cuda)
  list(APPEND library_files ${CUDNN_LIBRARY} ${CUDA_cublasLt_LIBRARY} ${CUDA_cudart_static_LIBRARY})
  list(APPEND system_libraries rt stdc++)
endif()

set(dependency_flags "")
foreach(file ${library_files})
  cmake_path(GET file PARENT_PATH folder)
  string(REGEX REPLACE "^.*/lib([^/]+)\\.(so|a)$" "-l\\1" flag ${file})
  if(NOT folder IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
    list(APPEND dependency_flags -L${folder} -Wl,-rpath,${folder})
  endif()
  list(APPEND dependency_flags ${flag})
endforeach()
list(TRANSFORM system_libraries PREPEND -l)
list(APPEND dependency_flags ${system_libraries})
list(REMOVE_DUPLICATES dependency_flags)
