# mingw-w64 on Debian, with the libraries that `tools/cross.sh windows` fetches.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
cmake_path(SET libraries NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../../build-windows-libraries)

set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc-win32)
set(CMAKE_C_FLAGS_INIT "-D_UCRT -specs=\"${libraries}/ucrt.specs\"")
set(CMAKE_CROSSCOMPILING_EMULATOR wine)

set(CMAKE_FIND_ROOT_PATH ${libraries} /usr/x86_64-w64-mingw32)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(ENV{PKG_CONFIG_LIBDIR} ${libraries}/conda/Library/lib/pkgconfig)
set(ENV{PKG_CONFIG_PATH} "")

set(DETC_DLL_FOLDERS ${libraries}/conda/Library/bin /usr/x86_64-w64-mingw32/lib)
set(DETC_LICENCES ${libraries}/licences)
