/* libtorch-faster-rcnn's programs, `train` and `test`: each is the detc command of its name. */
#include "cli.h"

int main(int argc, char **argv) {
    return cli_run(&COMMAND, COMMAND.name, cli_prepare_process(argv) + (argc > 0));
}
