/* libtorch-faster-rcnn's programs, `train` and `test`: each is the detc command of its name. */
#include "cli.h"

int main(int argc, char **argv) {
    cli_prepare_process(argv);
    return cli_run(&COMMAND, COMMAND.name, argv + (argc > 0));
}
