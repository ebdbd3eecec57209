# libdetc, as detc::static and detc::detc, from one set of objects. Our own programs and tests link
# detc_core, which is the archive with its private headers.

# A file named *_cuda.c or *.cu belongs to the CUDA back end.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c src/*.cu)
if(NOT DETC_WITH_CUDA)
  list(FILTER sources EXCLUDE REGEX "(_cuda\\.c|\\.cu)$")
endif()
list(FILTER sources EXCLUDE REGEX "/(mpi_module|os/[a-z]+/program)\\.c$")
if(WIN32)
  set(system_folder ${PROJECT_SOURCE_DIR}/src/base/os/windows)
  list(FILTER sources EXCLUDE REGEX "/src/base/os/posix/")
else()
  set(system_folder ${PROJECT_SOURCE_DIR}/src/base/os/posix)
  list(FILTER sources EXCLUDE REGEX "/src/base/os/windows/")
endif()
set(hopper_sources ${sources})
list(FILTER hopper_sources INCLUDE REGEX "/hopper/[^/]+\\.cu$")
list(FILTER sources EXCLUDE REGEX "/hopper/[^/]+\\.cu$")
set_property(SOURCE src/base/context.c PROPERTY COMPILE_DEFINITIONS DC_VERSION="${PROJECT_VERSION}")

# A card of sm_89 runs the code for sm_80, but that lacks fp8.
if(DETC_WITH_CUDA AND CMAKE_CUDA_ARCHITECTURES MATCHES "(^|;)8[06](-real)?(;|$)" AND
   NOT CMAKE_CUDA_ARCHITECTURES MATCHES "89")
  set_property(SOURCE src/nn/conv/quantized/quantized_cuda.cu src/cvops/roi/quantized_roi_cuda.cu
               PROPERTY COMPILE_OPTIONS -gencode=arch=compute_89,code=sm_89)
endif()

# Each set of objects is a target of its own, so that make compiles the sets side by side.
set(objects "")
macro(detc_add_objects name)
  add_library(${name} OBJECT ${ARGN})
  target_include_directories(${name} PRIVATE include src)
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON
                        C_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden)
  list(APPEND objects $<TARGET_OBJECTS:${name}>)
endmacro()

detc_add_objects(detc_objects ${sources})
target_link_libraries(detc_objects PRIVATE ${dependencies})

# No kernel has code of its own for Blackwell, so its machine code can come from the PTX for sm_90,
# which saves a fifth of nvcc's time. The inventory is compiled as usual, so that it lists Blackwell.
if(DETC_SHARES_HOPPERS_PTX)
  set(architectures ${CMAKE_CUDA_ARCHITECTURES})
  list(REMOVE_ITEM architectures 100-real 120-real)
  set_target_properties(detc_objects PROPERTIES CUDA_ARCHITECTURES "${architectures}")
  set(kernels ${sources})
  list(FILTER kernels INCLUDE REGEX "_cuda\\.cu$")
  foreach(sm 100 120)
    set_property(SOURCE ${kernels} APPEND
                 PROPERTY COMPILE_OPTIONS -gencode=arch=compute_90,code=sm_${sm})
    set_property(SOURCE src/device/inventory_kernel.cu APPEND
                 PROPERTY COMPILE_OPTIONS -gencode=arch=compute_${sm},code=sm_${sm})
  endforeach()
endif()

# Hopper's own instructions exist for sm_90a alone, whichever architectures the rest is for.
if(hopper_sources)
  detc_add_objects(detc_hopper ${hopper_sources})
  target_compile_options(detc_hopper PRIVATE -gencode=arch=compute_90a,code=sm_90a)
  set_target_properties(detc_hopper PROPERTIES CUDA_ARCHITECTURES OFF)
endif()

add_library(detc_static STATIC ${objects})
target_include_directories(detc_static INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(detc_static PRIVATE "$<BUILD_INTERFACE:${dependencies}>")
set_target_properties(detc_static PROPERTIES OUTPUT_NAME detc EXPORT_NAME static)

add_library(detc_shared SHARED ${objects})
target_include_directories(detc_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(detc_shared PRIVATE ${dependencies})
set_target_properties(detc_shared PROPERTIES OUTPUT_NAME detc EXPORT_NAME detc LINKER_LANGUAGE C)
if(WIN32)
  # The objects are the archive's too, so they export nothing. The linker gets a list instead.
  file(GLOB headers CONFIGURE_DEPENDS include/detc/*.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
  set(exports "EXPORTS\n")
  foreach(file ${headers})
    file(READ ${file} text)
    string(REGEX MATCHALL "\nDC_API [^;(]+" declarations "${text}")
    list(TRANSFORM declarations REPLACE ".*[ *\n]" "")
    list(JOIN declarations "\n" names)
    string(APPEND exports "${names}\n")
  endforeach()
  file(CONFIGURE OUTPUT generated/detc.def CONTENT "${exports}")
  target_sources(detc_shared PRIVATE ${PROJECT_BINARY_DIR}/generated/detc.def)
  set_target_properties(detc_shared PROPERTIES PREFIX "")
  if(MSVC) # detc.lib stands for the DLL
    set_target_properties(detc_static PROPERTIES OUTPUT_NAME detc_static)
  else()
    target_link_options(detc_shared PRIVATE LINKER:--wrap=pthread_key_delete)
  endif()
else()
  # The interface only ever grows, so the soname never changes. The script hides the CUDA runtime and
  # C++'s symbols too. The library is never unloaded, as OpenMP's idle threads outlast it.
  set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  target_link_options(detc_shared PRIVATE
                      LINKER:--version-script=${exports},--gc-sections,-z,nodelete)
  set_target_properties(detc_shared PROPERTIES
                        VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${exports})
endif()

add_library(detc::static ALIAS detc_static)
add_library(detc::detc ALIAS detc_shared)

add_library(detc_core INTERFACE)
target_include_directories(detc_core INTERFACE src)
target_link_libraries(detc_core INTERFACE detc_static ${dependencies})
