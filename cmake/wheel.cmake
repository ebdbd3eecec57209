# What pip's build puts into the Python package: the library, the program and their plugins, in one
# folder. pyproject.toml has the rest.
set(folder detc/native)

# A wheel can hold no links, so the library has one name.
set_property(TARGET detc_shared PROPERTY VERSION)
set_property(TARGET detc_shared PROPERTY SOVERSION)

# cuDNN and cuBLAS are sought where the build found them, and then where pip installs them. Either
# folder may hold another OpenBLAS, so ours comes first.
set(search_path ${DETC_BLAS_LIBRARY_DIRS})
if(DETC_WITH_CUDA)
  foreach(file ${CUDNN_LIBRARY} ${CUDA_cublasLt_LIBRARY})
    cmake_path(GET file PARENT_PATH found_in)
    list(APPEND search_path ${found_in})
  endforeach()
  foreach(package cudnn cu${CUDAToolkit_VERSION_MAJOR} cublas)
    list(APPEND search_path "$ORIGIN/../../nvidia/${package}/lib")
  endforeach()
endif()

foreach(target detc detc_shared detc_fonts detc_mpi detc_video)
  if(TARGET ${target})
    set_target_properties(${target} PROPERTIES
                          BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "${search_path}")
    install(TARGETS ${target} DESTINATION ${folder})
  endif()
endforeach()
