# What pip's build puts into the Python package: the library, the program and their plugins, in one
# folder. pyproject.toml has the rest.
set(folder detc/native)

# A wheel can hold no links, so the library has one name.
set_property(TARGET detc_shared PROPERTY VERSION)
set_property(TARGET detc_shared PROPERTY SOVERSION)

# Where pip installs cuDNN and cuBLAS. The folders that the build found them in are searched too.
set(pip_folders "")
if(DETC_WITH_CUDA)
  set(pip_folders cudnn cu${CUDAToolkit_VERSION_MAJOR} cublas)
  list(TRANSFORM pip_folders REPLACE ".+" "$ORIGIN/../../nvidia/\\0/lib")
endif()

foreach(target detc detc_shared detc_fonts detc_mpi detc_video)
  if(TARGET ${target})
    set_target_properties(${target} PROPERTIES
                          BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "${pip_folders}")
    install(TARGETS ${target} DESTINATION ${folder})
  endif()
endforeach()
