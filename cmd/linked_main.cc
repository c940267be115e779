// The main function of a program that the CMake function trimtab_add_operator builds: the `trimtab`
// command with one plugin linked in.

#include "command_line.h"
#include "trimtab/runtime/plugin.h"

int main(int argc, char** argv) { return trimtab::cmd::Main(argc, argv, trimtab_register_plugin); }
