# Only a module is linked to MPI, and only a job under mpirun or srun loads it.
if(NOT DETC_MPI)
  return()
endif()

find_package(MPI QUIET COMPONENTS C)
if(NOT MPI_C_FOUND AND DETC_MPI STREQUAL "AUTO")
  message(NOTICE "detc: building for one machine only: no MPI was found")
  return()
elseif(NOT MPI_C_FOUND)
  message(FATAL_ERROR "DETC_MPI is ON, but no MPI was found")
endif()

add_library(detc_mpi MODULE src/ranks/mpi_module.c)
target_include_directories(detc_mpi PRIVATE include src)
target_link_libraries(detc_mpi PRIVATE MPI::MPI_C)
add_dependencies(detc_static detc_mpi)
add_dependencies(detc_shared detc_mpi)
