# The flags of the C compiler and the linker, for each compiler and system.

# Without contraction, box arithmetic rounds alike on every processor.
if(MSVC)
  # /fp:precise does not contract since Visual Studio 2022. Conversions are as silent as in GCC.
  set(c_flags /W3 /wd4068 /wd4244 /wd4267 /wd4305 /fp:precise /utf-8 /experimental:c11atomics)
  set(warnings_fail /WX)
else()
  set(c_flags -Wall -Wextra -Wshadow -Wvla -ffp-contract=off -fno-math-errno)
  set(warnings_fail -Werror)
endif()
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64" AND CMAKE_C_COMPILER_ID STREQUAL "GNU" AND
   CMAKE_C_COMPILER_VERSION MATCHES "^12")
  # It crashes on vectorising some loops that seek a maximum.
  list(APPEND c_flags -fno-builtin-fmax -fno-builtin-fmaxf -fno-builtin-fmin -fno-builtin-fminf)
endif()
if(DETC_WERROR)
  list(APPEND c_flags ${warnings_fail})
endif()

set(sanitizers "")
if(DETC_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
elseif(DETC_SANITIZE_THREADS)
  set(sanitizers -fsanitize=thread)
endif()
if(sanitizers)
  list(APPEND c_flags ${sanitizers} -g -fno-omit-frame-pointer)
  add_link_options(${sanitizers})
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C>:${c_flags}>")

if(NOT WIN32)
  add_compile_definitions(_POSIX_C_SOURCE=200809L _DEFAULT_SOURCE)
  set(math_library m)
  return()
endif()

add_compile_definitions(_WIN32_WINNT=0x0A00 _USE_MATH_DEFINES _CRT_SECURE_NO_WARNINGS NOMINMAX)
set(math_library ${DETC_MATH_LIBRARY}) # a toolchain file may name one
# The limits on nesting in files are made for the 8 MiB of stack that Linux gives.
if(MSVC)
  add_link_options(LINKER:/STACK:8388608)
else()
  add_compile_options(-Wno-format) # GCC takes printf for that of msvcrt.dll, which lacks %zu
  # GCC may spill an AVX register to a place that is aligned to only 16 bytes.
  add_compile_options(-Wa,-muse-unaligned-vector-move)
  add_link_options(LINKER:--stack,8388608)
endif()
