/* The example controller, with its fault mended. */
#define MENDED 1
#include "../controller/main.c"
