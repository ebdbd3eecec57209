# `cpack` makes detc_*.deb and, so that they alone need MPI and FFmpeg, detc-mpi and detc-video.
set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
if(NOT CPACK_PACKAGE_CONTACT)
  set(CPACK_PACKAGE_CONTACT "The detc project")
endif()
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

set(CPACK_DEBIAN_DETC_PACKAGE_NAME detc)
set(CPACK_DEBIAN_DETC_DESCRIPTION "The detc program, and libdetc with its headers.")
set(CPACK_DEBIAN_DETC_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_DETC_PACKAGE_SUGGESTS "detc-mpi, detc-video")
set(CPACK_DEBIAN_MPI_DESCRIPTION "The module that lets detc run under mpirun and srun.")
set(CPACK_DEBIAN_MPI_PACKAGE_DEPENDS "detc (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_VIDEO_DESCRIPTION "The plugin with which detc reads and writes video.")
set(CPACK_DEBIAN_VIDEO_PACKAGE_DEPENDS "detc (= ${PROJECT_VERSION})")
string(REGEX MATCH "^[0-9]+" avdevice_major "${DETC_VIDEO_PLUGIN_libavdevice_VERSION}")
set(CPACK_DEBIAN_VIDEO_PACKAGE_RECOMMENDS libavdevice${avdevice_major}) # loaded for a camera

file(CONFIGURE OUTPUT ${generated}/triggers CONTENT "activate-noawait ldconfig\n")
set(CPACK_DEBIAN_DETC_PACKAGE_CONTROL_EXTRA ${generated}/triggers)

# dpkg-shlibdeps would settle for any variant of OpenBLAS, and passes over NVIDIA's packages where
# they do not describe their libraries. So these are named too, if they came from a package.
set(files ${DETC_BLAS_LINK_LIBRARIES})
if(DETC_WITH_CUDA)
  list(APPEND files ${CUDNN_LIBRARY} ${CUDA_cublasLt_LIBRARY})
endif()
set(owners "")
foreach(file ${files})
  file(REAL_PATH ${file} file)
  execute_process(COMMAND dpkg-query --search ${file} OUTPUT_VARIABLE answer ERROR_QUIET)
  if(answer MATCHES "^([^: ]+):")
    list(APPEND owners ${CMAKE_MATCH_1})
  endif()
endforeach()
list(JOIN owners ", " CPACK_DEBIAN_DETC_PACKAGE_DEPENDS)

include(CPack)
