/**
 * The provider for NICs, which calls the system's libibverbs through {@code java.lang.foreign}. The library's data path
 * consists of inline functions in a C header, so this provider calls the function pointers in the device's context
 * instead. A lock guards each native object, so that no race in a program can reach freed memory.
 */
package io.verbena.provider.ibverbs;
