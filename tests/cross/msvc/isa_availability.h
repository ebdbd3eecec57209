/* Stands in for MSVC's header, which MinGW lacks. Nothing is run, so the values do not matter. */
enum { __ISA_AVAILABLE_AVX2, __ISA_AVAILABLE_AVX512 };
