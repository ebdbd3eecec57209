/* Published weights that go by a name, and the cache that holds them. The library only reads the
 * cache: a program that can download gives its context a fetcher (detc/context.h). */
#ifndef DC_IO_ZOO_ZOO_H
#define DC_IO_ZOO_ZOO_H

#include <stdint.h>

#include "base/os/file.h"

typedef struct {
    const char *name;
    const char *address; /* a URL, or a path on Hugging Face that starts with a slash */
    /* In hexadecimal. Where the publisher gives only its start, or an MD5, the size is an
     * estimate. */
    const char *sha256;
    int64_t size;
    const char *licence;
    /* These are for detectors, and 0 for backbones. */
    const char *config;
    const char *const *class_names; /* they end with NULL */
    double box_ap, mask_ap;         /* as published for COCO val2017, in percent */
    const char *backbone;           /* a backbone's model.backbone.type, and NULL for a detector */
    const char *md5;                /* where `sha256` is NULL */
} dc_zoo_model;

/* Ends with a NULL name. It is alone in models.c, so that a test can link another list. */
const dc_zoo_model *dc_zoo_models(void);

/* NULL, without an error, if no model has this name. */
const dc_zoo_model *dc_zoo_find(const char *name);
/* The model that a word means where a weight file is wanted: none if there is such a file. */
const dc_zoo_model *dc_zoo_meant_by(const char *word);
/* A name that the word may be a slip for, or NULL. */
const char *dc_zoo_near_name(const char *word);

bool dc_zoo_size_is_exact(const dc_zoo_model *model);
/* HF_ENDPOINT names a mirror of Hugging Face. */
bool dc_zoo_url(dc_ctx *ctx, char url[DC_PATH_SIZE], const dc_zoo_model *model);
/* Where the model's file belongs in the cache. */
bool dc_zoo_path(dc_ctx *ctx, char path[DC_PATH_SIZE], const dc_zoo_model *model);
/* Whether a file of the right size is at `path`. Its checksum was seen when it was fetched. */
bool dc_zoo_is_at(const dc_zoo_model *model, const char *path);

/* Gives the file that a word means: itself, or a model in the cache, which is first fetched if the
 * context can do that. */
DC_MUST_CHECK dc_status dc_zoo_locate(dc_ctx *ctx, char path[DC_PATH_SIZE], const char *word);

#endif
