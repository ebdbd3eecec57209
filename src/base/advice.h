/* The library's messages name no command-line flag. Where the remedy for an error is an argument
 * of the caller's, the message has one of these phrases, and a front end may put its own in their
 * place: apps/advice.c does that with the commands' flags. */
#ifndef DC_BASE_ADVICE_H
#define DC_BASE_ADVICE_H

#define DC_ADVICE_BATCH "a batch needs a width and a height"
#define DC_ADVICE_CONFIG "describe its model with a config file"
#define DC_ADVICE_CPU "ask for DC_CPU instead"
#define DC_ADVICE_FORK "fork the ranks without a launcher"
#define DC_ADVICE_MASKS "DC_DATASET_MASKS"
#define DC_ADVICE_MORE_LABELS ", too many to list"
#define DC_ADVICE_NO_TORCHRUN "Start the program once and have it fork its ranks"
#define DC_ADVICE_ONNX_PATH "`onnx_path`"
#define DC_ADVICE_OUT_PATH "`out_path`"
#define DC_ADVICE_OVERRIDE "an override is written KEY=VALUE"
#define DC_ADVICE_QUANTIZE "dc_quantize_detector"
#define DC_ADVICE_RESUME "pass DC_TRAIN_RESUME"
#define DC_ADVICE_TIMEOUT "raise the ranks' timeout"
#define DC_ADVICE_WEIGHTS_PATH "`weights_path`"
#define DC_ADVICE_WORK_DIR "choose another work folder"

#endif
