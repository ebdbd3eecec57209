# mingw-w64 on Debian, with the libraries that `tools/cross.sh windows` fetches.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
cmake_path(SET libraries NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../../build-windows-libraries)

# With the win32 variant, libgomp reads freed memory when a thread ends.
set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc-posix)
set(CMAKE_C_FLAGS_INIT "-D_UCRT -specs=\"${libraries}/ucrt.specs\"")
set(CMAKE_CROSSCOMPILING_EMULATOR wine)

# GCC's own libraries are linked in: see src/base/os/windows/dll.c. They were built for a runtime
# that had another name for setjmp.
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT
      "-static -Wl,-u,__intrinsic_setjmp,--defsym,_setjmp=__intrinsic_setjmp")
endforeach()
set(OpenMP_gomp_LIBRARY -lgomp CACHE STRING "")

set(CMAKE_FIND_ROOT_PATH ${libraries} /usr/x86_64-w64-mingw32)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(ENV{PKG_CONFIG_LIBDIR} ${libraries}/conda/Library/lib/pkgconfig)
set(ENV{PKG_CONFIG_PATH} "")

set(DETC_MATH_LIBRARY ${libraries}/conda/Library/lib/libucrt_math.dll.a)
set(DETC_DLL_FOLDERS ${libraries}/conda/Library/bin)
set(DETC_LICENCES ${libraries}/licences)
