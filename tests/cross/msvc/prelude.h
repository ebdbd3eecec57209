/* MinGW's headers stand in for those of MSVC, and need __GNUC__. detc's code comes after this file,
 * and sees only _MSC_VER. */
#pragma clang system_header
#define __GNUC__ 4
#define __GNUC_MINOR__ 9
#define __GNUC_STDC_INLINE__ 1
#pragma push_macro("_MSC_VER")
#undef _MSC_VER
#include <_mingw.h>
#pragma pop_macro("_MSC_VER")
#undef __GNUC__
#undef __forceinline
