#include "command_line.h"

int main(int argc, char** argv) { return trimtab::cmd::Main(argc, argv, nullptr); }
