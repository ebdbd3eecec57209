# Sets DETC_WITH_CUDA and, if it is true, defines the target detc_cuda.
set(DETC_WITH_CUDA OFF)
if(NOT DETC_CUDA)
  return()
endif()

find_package(CUDAToolkit 12.0 QUIET)

# CUDNN_ROOT comes before all other places, also in a build folder that has found another cuDNN.
set(cudnn_root ${CUDNN_ROOT} $ENV{CUDNN_ROOT})
if(cudnn_root AND DEFINED DETC_LAST_CUDNN_ROOT AND NOT cudnn_root STREQUAL DETC_LAST_CUDNN_ROOT)
  unset(CUDNN_INCLUDE_DIR CACHE)
  unset(CUDNN_LIBRARY CACHE)
endif()
set(DETC_LAST_CUDNN_ROOT "${cudnn_root}" CACHE INTERNAL "")
macro(detc_find_cudnn)
  find_path(CUDNN_INCLUDE_DIR cudnn_graph.h ${ARGN}
            PATH_SUFFIXES include include/${CMAKE_LIBRARY_ARCHITECTURE})
  # pip's package has only the versioned name.
  find_library(CUDNN_LIBRARY NAMES cudnn libcudnn.so.9 NAMES_PER_DIR ${ARGN}
               PATH_SUFFIXES lib lib64 lib/x64 lib/${CMAKE_LIBRARY_ARCHITECTURE})
endmacro()
if(cudnn_root)
  detc_find_cudnn(HINTS ${cudnn_root} NO_DEFAULT_PATH)
  if(NOT CUDNN_INCLUDE_DIR OR NOT CUDNN_LIBRARY)
    message(WARNING "CUDNN_ROOT is ${cudnn_root}, which lacks include/cudnn_graph.h or "
                    "lib/libcudnn.so.9, so cuDNN is sought elsewhere")
  endif()
endif()
set(cudnn_hints ${cudnn_root} ${CUDAToolkit_LIBRARY_ROOT} ${CUDAToolkit_TARGET_DIR})
# A wheel's last resort is the cuDNN that pip has installed.
set(pip_cudnn "")
if(SKBUILD)
  find_package(Python QUIET COMPONENTS Interpreter)
  set(pip_cudnn PATHS ${Python_SITEARCH}/nvidia/cudnn)
endif()
detc_find_cudnn(HINTS ${cudnn_hints} ${pip_cudnn})

set(missing "")
if(NOT CUDAToolkit_FOUND)
  set(missing "no CUDA toolkit 12 or newer was found (put nvcc on PATH, or set CUDAToolkit_ROOT)")
elseif(NOT CUDNN_INCLUDE_DIR OR NOT CUDNN_LIBRARY)
  set(missing "cuDNN 9 was not found (install it, or set CUDNN_ROOT)")
endif()
if(missing AND DETC_CUDA STREQUAL "AUTO")
  message(NOTICE "detc: building for the CPU only: ${missing}")
  return()
elseif(missing)
  message(FATAL_ERROR "DETC_CUDA is ON, but ${missing}")
endif()

set(DETC_WITH_CUDA ON)
if(NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()

# A parent project that enables CUDA and names no architecture is given nvcc's oldest, by CMake, under
# this description. That is nobody's choice, and has no bf16.
get_property(description CACHE CMAKE_CUDA_ARCHITECTURES PROPERTY HELPSTRING)
if(NOT PROJECT_IS_TOP_LEVEL AND description STREQUAL "CUDA architectures" AND
   CMAKE_CUDA_ARCHITECTURES MATCHES "^(52|75)$")
  set(CMAKE_CUDA_ARCHITECTURES "$ENV{CUDAARCHS}")
elseif(NOT "$ENV{CUDAARCHS}" STREQUAL "")
  # CMake itself reads the variable only in a new build folder.
  set(CMAKE_CUDA_ARCHITECTURES "$ENV{CUDAARCHS}" CACHE STRING "CUDA architectures")
  if(NOT CMAKE_CUDA_ARCHITECTURES STREQUAL "$ENV{CUDAARCHS}")
    message(NOTICE "detc: CUDAARCHS is ignored, as CMAKE_CUDA_ARCHITECTURES is set; change that with -D")
  endif()
endif()
if(NOT CMAKE_CUDA_ARCHITECTURES)
  # Each family gets machine code, since PTX needs a driver as new as the toolkit. A Jetson runs only
  # the machine code of its own chip.
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
  if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND CMAKE_CUDA_ARCHITECTURES 100-real 120-real)
    set(DETC_SHARES_HOPPERS_PTX ON)
  endif()
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
    list(APPEND CMAKE_CUDA_ARCHITECTURES 87-real)
    if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 13.0)
      list(APPEND CMAKE_CUDA_ARCHITECTURES 110-real)
    endif()
  endif()
endif()
message(STATUS "detc: CUDA architectures ${CMAKE_CUDA_ARCHITECTURES}, with ${CUDNN_LIBRARY}")
set(CMAKE_CUDA_STANDARD 17)
enable_language(CUDA)

# The static runtime finds the driver only when asked to, so the programs start without one.
add_library(detc_cuda INTERFACE)
target_compile_definitions(detc_cuda INTERFACE DC_WITH_CUDA)
target_include_directories(detc_cuda SYSTEM INTERFACE ${CUDNN_INCLUDE_DIR})
target_link_libraries(detc_cuda INTERFACE CUDA::cudart_static CUDA::cublasLt ${CUDNN_LIBRARY})
if(MSVC)
  set(CMAKE_CUDA_STANDARD 20) # before that, it has no designated initialisers
  add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false;-lineinfo;-Xcompiler=/utf-8>")
  return() # Windows has neither a search path in programs, nor NCCL
endif()

# A project that is all C links as C, so C++'s library is named.
target_link_libraries(detc_cuda INTERFACE stdc++)
# CMake leaves the toolkit's folder out of the RUNPATH of a program that links as CUDA.
foreach(file ${CUDNN_LIBRARY} ${CUDA_cublasLt_LIBRARY})
  cmake_path(GET file PARENT_PATH folder)
  if(NOT folder IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES AND NOT CMAKE_SKIP_RPATH AND
     NOT CMAKE_SKIP_INSTALL_RPATH)
    target_link_libraries(detc_cuda INTERFACE -Wl,-rpath,${folder})
  endif()
endforeach()

# NCCL is loaded when several GPUs are used, so the build needs only its header.
find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${NCCL_ROOT} $ENV{NCCL_ROOT} ${cudnn_hints}
          PATH_SUFFIXES include)
if(NCCL_INCLUDE_DIR)
  target_compile_definitions(detc_cuda INTERFACE DC_WITH_NCCL)
  target_include_directories(detc_cuda SYSTEM INTERFACE ${NCCL_INCLUDE_DIR})
else()
  message(NOTICE "detc: building for one GPU only: no NCCL was found (install it, or set NCCL_ROOT)")
endif()

# As on the host, a product and a sum are fused only where the source says fmaf.
set(cuda_flags --fmad=false -lineinfo -Xcompiler=-Wall,-Wextra)
if(DETC_WERROR)
  list(APPEND cuda_flags --Werror=all-warnings -Xcompiler=-Werror)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:${cuda_flags}>")
