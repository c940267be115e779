# Turns the headers' plain comments into Doxygen's. The first comment describes the file, and an
# indented comment line is example code.
1s|^// |/// @file\n// |
s|^//   ( *[^ ])|//      \1|
s|^( *)// |\1/// |M
s|^( *)//$|\1///|
s|([;,])  +// |\1  ///< |
