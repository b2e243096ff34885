/* What a configuration may ask for. docs/click.md states the same numbers. */
#pragma once

enum {
    MAX_TEXT_MB = 256, /* all files together, and again all arguments and names once expanded */
    MAX_TEXT = MAX_TEXT_MB << 20,
    MAX_NESTING = 100, /* of braces, groups, libraries, element classes and variables */
    MAX_ELEMENTS = 1000000,
    MAX_CONNECTIONS = 4000000,
    MAX_PORT = 65535,
    MAX_FORMALS = 1000,
};
