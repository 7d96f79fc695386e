/**
 * The interfaces that a provider implements. The verbs layer checks every argument, state and limit before it calls a
 * handle, and closes each handle once, after the handles that depend on it. A handle must still keep the JVM and its
 * memory safe when threads race with each other or with {@code close}.
 */
package io.verbena.provider.spi;
