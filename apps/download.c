#include "download.h"

#ifndef DC_WITH_CURL

dc_status cli_download(dc_ctx *ctx, const dc_zoo_model *model) {
    char path[DC_PATH_SIZE], url[DC_PATH_SIZE];
    if (!dc_zoo_path(ctx, path, model) || !dc_zoo_url(ctx, url, model)) return dc_ctx_status(ctx);
    if (!dc_zoo_is_at(model, path))
        return dc_fail(ctx, DC_ERR_IO,
                       "cannot fetch %s, as detc was built without libcurl; install "
                       "libcurl4-openssl-dev and libssl-dev and build it again, or save %s as %s",
                       model->name, url, path);
    dc_note(ctx, "the checksum of %s was not checked, as detc was built without libcurl", path);
    return DC_OK;
}

#else

#include <curl/curl.h>
#include <openssl/evp.h>
#include <stdlib.h>

#include "base/os/output.h"
#include "base/os/system.h"
#include "base/text/text.h"
#include "cli.h"

enum { MOST_TRIES = 5, MOST_REDIRECTS = 10, CONNECT_SECONDS = 30, STALL_SECONDS = 60 };

typedef struct {
    dc_ctx *ctx;
    const dc_zoo_model *model;
    char url[DC_PATH_SIZE], reason[CURL_ERROR_SIZE]; /* why the last try failed */
    dc_partial file;
    CURL *curl;
    int64_t start, size; /* of the file: before this try, and now */
    double start_time;
    cli_bar bar;
} download;

typedef enum { WHOLE, WRONG, NO_RANGES, CUT, BUSY, REFUSED } outcome;

static const char *checksum_of(const dc_zoo_model *model) {
    return model->sha256 ? model->sha256 : model->md5;
}

static bool has_checksum(const char *path, const dc_zoo_model *model) {
    unsigned char block[1 << 16], digest[EVP_MAX_MD_SIZE];
    unsigned length = 0;
    FILE *file = dc_is_file(path) ? dc_os_fopen(path, "r") : NULL;
    if (!file) return false;
    EVP_MD_CTX *hash = EVP_MD_CTX_new();
    if (hash && EVP_DigestInit_ex(hash, model->sha256 ? EVP_sha256() : EVP_md5(), NULL)) {
        for (size_t count; (count = fread(block, 1, sizeof block, file));)
            EVP_DigestUpdate(hash, block, count);
        EVP_DigestFinal_ex(hash, digest, &length);
    }
    EVP_MD_CTX_free(hash);
    fclose(file);
    char digits[2 * EVP_MAX_MD_SIZE + 1] = "";
    for (unsigned i = 0; i < length; i++) dc_append(digits, sizeof digits, "%02x", digest[i]);
    return dc_starts_with(digits, checksum_of(model));
}

/* A server that never stops must not fill the disk. */
static bool is_too_long(const download *d) {
    return d->size > d->model->size * (dc_zoo_size_is_exact(d->model) ? 1 : 4);
}

/* Of the answer's body; -1 if the server does not say. */
static curl_off_t stated_length(const download *d) {
    curl_off_t length = -1;
    curl_easy_getinfo(d->curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
    return length;
}

static size_t take_bytes(char *bytes, size_t one, size_t count, void *user) {
    download *d = user;
    d->size += (int64_t)(one * count);
    if (is_too_long(d) || dc_partial_append(d->ctx, &d->file, bytes, one * count) != DC_OK)
        return 0;
    if (cli_bar_is_due(&d->bar)) {
        int64_t total = stated_length(d) > 0 ? d->start + stated_length(d) : d->model->size;
        cli_bar_draw_bytes(&d->bar, d->size, DC_MAX(total, d->size),
                           (double)(d->size - d->start) / (dc_seconds() - d->start_time));
    }
    return one * count;
}

/* libcurl reads the proxy variables itself, but leaves those of certificates to its caller. */
static void set_options(download *d) {
    char agent[64];
    snprintf(agent, sizeof agent, "detc/%s", dc_version());
    const char *certificates = getenv("CURL_CA_BUNDLE");
    if (!certificates || !*certificates) certificates = getenv("SSL_CERT_FILE");
    if (certificates && *certificates) curl_easy_setopt(d->curl, CURLOPT_CAINFO, certificates);
    curl_easy_setopt(d->curl, CURLOPT_URL, d->url);
    curl_easy_setopt(d->curl, CURLOPT_USERAGENT, agent);
    curl_easy_setopt(d->curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(d->curl, CURLOPT_MAXREDIRS, (long)MOST_REDIRECTS);
    curl_easy_setopt(d->curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(d->curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(d->curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(d->curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(d->curl, CURLOPT_LOW_SPEED_TIME, (long)STALL_SECONDS);
    curl_easy_setopt(d->curl, CURLOPT_ERRORBUFFER, d->reason);
    curl_easy_setopt(d->curl, CURLOPT_WRITEFUNCTION, take_bytes);
    curl_easy_setopt(d->curl, CURLOPT_WRITEDATA, d);
}

static outcome judge_file(download *d) {
    if (has_checksum(d->file.temporary, d->model)) return WHOLE;
    /* Without a stated length, a connection that breaks looks like the file's end. */
    if (stated_length(d) < 0 && d->start < d->size && d->size < d->model->size &&
        dc_zoo_size_is_exact(d->model)) {
        snprintf(d->reason, sizeof d->reason, "the server stopped before the file's end");
        return CUT;
    }
    snprintf(d->reason, sizeof d->reason,
             "what came does not have the %s checksum %s, and was discarded",
             d->model->sha256 ? "SHA-256" : "MD5", checksum_of(d->model));
    return WRONG;
}

/* Asks for what the file lacks. */
static outcome try_once(download *d) {
    enum { TOO_MANY_REQUESTS = 429, FIRST_SERVER_ERROR = 500 };
    d->start = d->size = dc_partial_size(&d->file);
    d->start_time = dc_seconds();
    curl_easy_setopt(d->curl, CURLOPT_RESUME_FROM_LARGE, (curl_off_t)d->start);
    CURLcode code = curl_easy_perform(d->curl);
    cli_bar_clear(&d->bar);
    if (code == CURLE_OK || is_too_long(d)) return judge_file(d);
    if (!*d->reason) snprintf(d->reason, sizeof d->reason, "%s", curl_easy_strerror(code));
    if (code == CURLE_RANGE_ERROR) return NO_RANGES;
    if (d->size > d->start) return CUT;
    long status = 0;
    curl_easy_getinfo(d->curl, CURLINFO_RESPONSE_CODE, &status);
    bool may_pass = status == TOO_MANY_REQUESTS || status >= FIRST_SERVER_ERROR ||
                    code == CURLE_PARTIAL_FILE || code == CURLE_RECV_ERROR ||
                    code == CURLE_GOT_NOTHING;
    return may_pass ? BUSY : REFUSED;
}

/* A try that lengthens the file is not counted, so a poor line gets there in the end. */
static bool transfer(download *d) {
    int64_t furthest = dc_partial_size(&d->file);
    for (int failures = 0; failures < MOST_TRIES && dc_ok(d->ctx);) {
        outcome result = try_once(d);
        if (result == WHOLE) return true;
        if (result == WRONG || result == NO_RANGES) dc_partial_empty(d->ctx, &d->file);
        /* In a file that was resumed, the fault may lie in the earlier part. */
        if (result == REFUSED || (result == WRONG && !d->start)) break;
        failures += result != CUT || d->size <= furthest;
        furthest = DC_MAX(furthest, d->size);
        if (result == BUSY && failures < MOST_TRIES) dc_sleep(failures);
    }
    return false;
}

static bool fetch(download *d) {
    int64_t kept = dc_partial_size(&d->file);
    if (kept && has_checksum(d->file.temporary, d->model)) return true;
    if (dc_is_file(d->file.path))
        dc_note(d->ctx, "%s does not have the right checksum, so it is fetched again",
                d->file.path);
    cli_say(stderr, "%s %s (%.0f MB, %s) from %s", kept ? "Resuming" : "Fetching", d->model->name,
            (double)d->model->size / 1e6, d->model->licence, d->url);
    d->curl = curl_easy_init();
    if (!d->curl) {
        dc_fail(d->ctx, DC_ERR_IO, "libcurl could not be started");
        return false;
    }
    set_options(d);
    bool whole = transfer(d);
    curl_easy_cleanup(d->curl);
    if (!whole)
        dc_fail(d->ctx, DC_ERR_IO, "cannot fetch %s: %s; %s, or save %s as %s", d->model->name,
                d->reason, dc_partial_size(&d->file) ? "run again to resume" : "try again", d->url,
                d->file.path);
    return whole;
}

dc_status cli_download(dc_ctx *ctx, const dc_zoo_model *model) {
    char path[DC_PATH_SIZE];
    download d = {.ctx = ctx, .model = model, .bar.on_stderr = true};
    if (!dc_zoo_path(ctx, path, model) || !dc_zoo_url(ctx, d.url, model) ||
        has_checksum(path, model) || dc_partial_open(ctx, &d.file, path) != DC_OK)
        return dc_ctx_status(ctx);
    bool came_meanwhile = has_checksum(path, model);
    if (came_meanwhile) dc_partial_empty(ctx, &d.file);
    return dc_partial_close(ctx, &d.file, !came_meanwhile && fetch(&d));
}

#endif
