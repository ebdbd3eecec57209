/* Lettering in the system's fonts. A plugin supplies it, so that libdetc needs no font library. */
#ifndef DC_DRAW_TYPESETTER_H
#define DC_DRAW_TYPESETTER_H

#include <detc/api.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint8_t *cover; /* [height, width], from 0 to 255; for free() */
    int width, height;
} dc_stencil;

/* Any number of threads may use one. Text is UTF-8. */
typedef struct dc_typesetter {
    /* Whether every character is in some font. */
    bool (*can_letter)(const struct dc_typesetter *self, const char *text);
    /* Sets the texts on one line, from left to right, with a margin all round. Each text has its
     * own direction. `size` is the height of a capital, in pixels. False if it cannot. */
    bool (*set)(struct dc_typesetter *self, const char *const *texts, int count, int size,
                dc_stencil *stencil);
    void (*close)(struct dc_typesetter *self);
} dc_typesetter;

/* The one symbol that the plugin exports. NULL if the system has no font. */
typedef dc_typesetter *dc_typesetter_open_fn(void);
DC_API dc_typesetter_open_fn dc_typesetter_open;

/* The plugin's, which the first call loads; or NULL, for the built-in letters. */
dc_typesetter *dc_system_typesetter(void);
/* What to do about letters that it lacks. */
const char *dc_typesetter_remedy(void);

#endif
