package sql

/*
#include <stdlib.h>
#ifdef __GLIBC__
#include <malloc.h>
static void trim(void) { malloc_trim(0); }
#else
static void trim(void) {}
#endif
*/
import "C"

// trimParserMemory gives back to the system what the parser has freed. glibc would keep it, in an arena for each thread.
func trimParserMemory() { C.trim() }
