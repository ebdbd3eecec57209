#include "cli.h"

#include <string.h>

#include "base/advice.h"
#include "base/text/text.h"

static const struct {
    const char *library, *command;
} phrases[] = {
    {DC_ADVICE_BATCH, "--batch needs --size WxH"},
    {DC_ADVICE_CONFIG, "describe its model with --config CFG"},
    {DC_ADVICE_CPU, "leave out --gpu to use the CPU"},
    {DC_ADVICE_FORK, "use --gpus without a launcher"},
    {DC_ADVICE_MASKS, "--metric segm"},
    {DC_ADVICE_MORE_LABELS, "; data check --json lists them"},
    {DC_ADVICE_NO_TORCHRUN, "Start detc once with --gpus 0,1,.."},
    {DC_ADVICE_ONNX_PATH, "--onnx"},
    {DC_ADVICE_OUT_PATH, "--out"},
    {DC_ADVICE_OVERRIDE, "--set takes KEY=VALUE"},
    {DC_ADVICE_QUANTIZE, "detc quantize"},
    {DC_ADVICE_RESUME, "add --resume"},
    {DC_ADVICE_TIMEOUT, "raise --rank-timeout"},
    {DC_ADVICE_WEIGHTS_PATH, "--weights"},
    {DC_ADVICE_WORK_DIR, "choose another --work-dir"},
};

cli_message cli_reword(const char *message) {
    cli_message m = {""};
    while (*message) {
        int i = 0;
        while (i < DC_COUNT(phrases) && !dc_starts_with(message, phrases[i].library)) i++;
        if (i < DC_COUNT(phrases)) {
            dc_append(m.text, sizeof m.text, "%s", phrases[i].command);
            message += strlen(phrases[i].library);
        } else {
            dc_append(m.text, sizeof m.text, "%c", *message++);
        }
    }
    return m;
}
