/**
 * The system's libibverbs, through {@code java.lang.foreign}. Its data path is inline functions in a C header, so those
 * calls go through the function pointers in the device's context. A lock guards each native object, so that no race in
 * a program can reach freed memory.
 */
package io.verbena.provider.ibverbs;
