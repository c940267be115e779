#ifndef TRIMTAB_CMD_COMMAND_LINE_H_
#define TRIMTAB_CMD_COMMAND_LINE_H_

namespace trimtab {

class ProcessorMap;

namespace cmd {

// The registration function of a plugin that is linked into the program.
using LinkedPlugin = void (*)(ProcessorMap&);

// Runs the `trimtab` command and returns its exit status. `plugin` may be null.
int Main(int argc, char** argv, LinkedPlugin plugin);

}  // namespace cmd
}  // namespace trimtab

#endif  // TRIMTAB_CMD_COMMAND_LINE_H_
