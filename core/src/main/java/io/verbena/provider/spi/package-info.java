/**
 * What a provider implements. The verbs layer has checked every argument, state and limit before a handle sees it, and
 * closes each handle once, after all that depend on it. A handle must still keep the JVM and its memory safe when
 * threads race on it, or with its {@code close}.
 */
package io.verbena.provider.spi;
