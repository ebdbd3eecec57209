/* What every public header needs. */
#ifndef DETC_API_H
#define DETC_API_H

/* Marks what the shared library exports. It stays compatible from the release that first holds it.
 */
#ifdef __ELF__
#define DC_API __attribute__((visibility("default")))
#else
#define DC_API /* a DLL is given a list of the marked names */
#endif

#ifdef __GNUC__
#define DC_MUST_CHECK __attribute__((warn_unused_result))
#else
#define DC_MUST_CHECK
#endif

#ifdef __cplusplus
#define DC_BEGIN_C extern "C" {
#define DC_END_C }
#else
#define DC_BEGIN_C
#define DC_END_C
#endif

#endif
